"""A decrypted credential, and what it adds to a request."""

import asyncio
from collections.abc import Mapping

from yarl import URL

from registry.credentials.oauth import TokenSource
from registry.domain.address_policy import Reach
from registry.domain.prefixes import covers
from registry.domain.records import Clock, CredentialRecord
from registry.outbound.client import HttpReply, OutboundClient
from registry.protocol.credentials import Secrets

_LARGEST_TOKEN_REPLY = 65_536


class OpenCredential:
    def __init__(self, record: CredentialRecord, secrets: Secrets, outbound: OutboundClient, clock: Clock) -> None:
        self.record, self._secrets, self._outbound = record, secrets, outbound
        self._prefixes = [URL(prefix, encoded=True) for prefix in record.prefixes]
        self.tokens = TokenSource(secrets.oauth2, self._post_to_issuer, clock) if secrets.oauth2 else None

    def covers(self, url: URL) -> bool:
        return any(covers(prefix, url) for prefix in self._prefixes)

    async def _post_to_issuer(self, url: URL, headers: Mapping[str, str], body: bytes) -> HttpReply:
        deadline = asyncio.get_running_loop().time() + self._outbound.settings.fetch_timeout
        return await self._outbound.request(
            url, Reach(self.record.reach), deadline=deadline, headers=headers, body=body, max_bytes=_LARGEST_TOKEN_REPLY
        )
