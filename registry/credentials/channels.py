"""Puts a stored credential on the requests of a call."""

from collections.abc import Awaitable, Callable

from yarl import URL

from registry.calling.a2a.errors import A2aError
from registry.calling.channel import Channel
from registry.calling.route import Route
from registry.credentials.credential import OpenCredential
from registry.credentials.errors import CredentialError, WrongKey
from registry.credentials.masking import MaskedResponse
from registry.domain.records import Clock
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.failover import Outcome


def authorize(channel: Channel, current: Callable[[], Awaitable[OpenCredential]], clock: Clock) -> None:
    """Make a channel send a credential. `current` is called before each request, so a long call follows a rotation."""
    router = channel.router

    async def route_with_credential(url: URL) -> Route:
        try:
            credential = await current()
            await credential.require_usable()
        except WrongKey as fault:  # another node may have the key
            raise RegistryUnavailable(str(fault)) from None
        except CredentialError as fault:
            raise A2aError(f"it was not contacted. {fault}", outcome=Outcome.DECLINED) from None
        route, routed_at = await credential.add_to(await router(url), url), clock()
        channel.renew_credential = lambda: credential.replace_refused_token(routed_at)
        channel.screen = lambda response, held: MaskedResponse(response, credential.redactor, held)
        return route

    channel.router = route_with_credential
