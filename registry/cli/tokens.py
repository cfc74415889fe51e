"""The commands that let people in: `token` and `console`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

import click

from registry.cli.connection import collect, connect
from registry.cli.options import NamespaceName, command, json_option, option, registry_options
from registry.cli.settings import settings_options, to_settings
from registry.cli.tables import print_table
from registry.cli.terminal import moment, output, remark, say
from registry.client.exchange import decode
from registry.protocol.errors import InvalidRequest, NotFound, Unauthorized
from registry.protocol.schemas import NewToken, Page, Role, Token, TokenRequest, expiry_fault

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@command()
@json_option()
@registry_options
def console() -> None:
    """Print a link that signs a browser in to the console.

    The link works once, and the browser gets your token's rights.

    \b
    Examples:
      agent-registry console
    """
    output(decode(connect().request("POST", "/v1/sign-in-links"), dict[str, Any]), lambda link: say(link["url"]))


@command(parent="token")
@json_option()
@registry_options
def show() -> None:
    """Print the token in use.

    \b
    Examples:
      curl -H "Authorization: Bearer $(agent-registry token show)" http://127.0.0.1:8420/v1/agents
    """
    node = connect().location.nodes()[0]
    if not node.token:
        raise Unauthorized(
            f"This machine has no token for {node.url}. `agent-registry serve` makes one as it first starts. "
            "If it has a --data-dir, give the same here. For a registry elsewhere, ask its admin."
        )
    output(node._asdict(), lambda found: say(found["token"]))


def _expiry(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    now = datetime.now(UTC)
    try:
        if span := re.fullmatch(r"(\d+) ?([smhdw])", text):
            expiry = now + timedelta(**{_UNITS[span[2]]: int(span[1])})
        else:
            expiry = datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is neither a span such as 90d nor a date such as 2030-06-30.") from None
    if fault := expiry_fault(expiry, now.timestamp()):
        raise click.BadParameter(f"it {fault}")
    return expiry


@command(parent="token")
@click.argument("name")
@option(
    "--role",
    type=click.Choice(get_args(Role)),
    required=True,
    help="A reader finds agents, a publisher also registers its own, and an admin does all.",
)
@option("--owner", scoped=True, metavar="NAME", help="Whose agents it controls. Unset, NAME.")
@option(
    "--namespace",
    "namespaces",
    scoped=True,
    multiple=True,
    type=NamespaceName(or_all=True),
    metavar="NAME",
    help="Namespace to use; * is all. Repeats; the first is its home. Unset, `default`.",
)
@option(
    "--read-namespace",
    "read_namespaces",
    multiple=True,
    type=NamespaceName(or_all=True),
    metavar="NAME",
    help="One that it only reads. Repeats.",
)
@option(
    "--call-namespace",
    "call_namespaces",
    multiple=True,
    type=NamespaceName(or_all=True),
    metavar="NAME",
    help="One whose agents it may call through the gateway. Repeats. Unset, none.",
)
@option(
    "--expires",
    metavar="WHEN",
    callback=_expiry,
    help="A span in s, m, h, d or w, such as 90d, or an ISO date or time. Unset, never.",
)
@json_option()
@registry_options
def create(
    name: str,
    role: Role,
    owner: str | None,
    namespaces: Sequence[str],
    read_namespaces: Sequence[str],
    call_namespaces: Sequence[str],
    expires: datetime | None,
) -> None:
    """Make a token, and print its secret once.

    To rotate a token, make another for the same owner, then revoke the old one.

    \b
    Examples:
      agent-registry token create billing --role publisher --namespace billing
      TOKEN=$(agent-registry token create dashboard --role reader --namespace '*' --expires 90d)
      agent-registry token create assistant --role reader --call-namespace default
    """
    writes, reads, calls = (list(names) or None for names in (namespaces, read_namespaces, call_namespaces))
    request = TokenRequest(name, role, owner, writes, reads, expires, calls)
    output(connect().create_token(request), _print_secret)


def _print_secret(made: NewToken) -> None:
    remark(f"Made the {made.role} token {made.name!r} ({made.id}). Its secret is shown only now:")
    say(made.token)


@command("list", parent="token")
@json_option()
@registry_options
def list_() -> None:
    """List tokens, without their secrets.

    \b
    Examples:
      agent-registry token list
    """
    output(collect(connect().tokens), _print_tokens)


def _print_tokens(page: Page[Token]) -> None:
    now = datetime.now(UTC)
    print_table(
        [
            {
                "ID": it.id,
                "NAME": it.name,
                "ROLE": it.role,
                "OWNER": it.owner,
                "NAMESPACES": ", ".join(
                    [
                        *it.namespaces,
                        *(f"{name} (read)" for name in it.read_namespaces),
                        *(f"{name} (call)" for name in it.call_namespaces),
                    ]
                ),
                "EXPIRES": "never"
                if not it.expires_at
                else moment(it.expires_at)
                if it.expires_at > now
                else "expired",
            }
            for it in page.items
        ],
        cut=("NAME", "OWNER", "NAMESPACES"),
    )
    if not page.items:
        remark("No tokens yet. Make one: agent-registry token create NAME --role publisher")


@command(parent="token")
@click.argument("which", metavar="ID_OR_NAME")
@json_option()
@registry_options
def revoke(which: str) -> None:
    """Revoke a token, and end its streams and sessions.

    \b
    Examples:
      agent-registry token revoke billing
    """
    api = connect()
    tokens = collect(api.tokens).items
    found = [it for it in tokens if it.id == which] or [it for it in tokens if it.name == which]
    if not found:
        # What was typed is not repeated: it may be the secret.
        raise NotFound("No token has that id or name. `agent-registry token list` shows them.", code="unknown_token")
    if len(found) > 1:
        candidates = ", ".join(f"{it.id} (made {moment(it.created_at)})" for it in found)
        raise InvalidRequest(f"{len(found)} tokens are named {which!r}: {candidates}. Name one by its id.")
    api.revoke_token(found[0].id)
    output(found[0], lambda it: say(f"Revoked {it.name} ({it.id})"))
    if [it for it in tokens if it.role == "admin"] == found:
        remark("That was the last stored admin token. To get one, run `agent-registry token reset` on the registry.")


@command(parent="token")
@settings_options({"data_dir", "database_url", "admin_token"}, section="Options")
@json_option()
def reset(**given: Any) -> None:
    """Replace a lost or leaked admin token.

    Run it on the registry's machine, with the data folder and database of `serve`. It needs no token, and the
    registry may be running or not.

    \b
    Examples:
      agent-registry token reset
    """
    settings = to_settings(given)

    from registry.server.recovery import reset_admin_token

    secret = reset_admin_token(settings)
    remark("The old admin token no longer works. Commands on this machine find the new one by themselves:")
    output({"token": secret}, lambda _: say(secret))


token = click.Group("token", [show, create, list_, revoke, reset], help="Show, make, list and revoke tokens.")
