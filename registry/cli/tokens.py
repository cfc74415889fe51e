"""The commands that let people in: `token` and `console`."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, get_args

import click

from registry.cli.connection import collect, connect
from registry.cli.options import F, NamespaceName, command, json_option, option, registry_options
from registry.cli.settings import settings_options, to_settings
from registry.cli.tables import print_table
from registry.cli.terminal import moment, output, remark, say
from registry.client.exchange import decode
from registry.protocol.errors import InvalidRequest, NotFound, Unauthorized
from registry.protocol.schemas import NewToken, Page, Role, Token, TokenRequest, expiry_fault
from registry.protocol.tokens import LONGEST_OVERLAP, Rotation, TokenPatch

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
    return None if text is None else _read_expiry(text)


def _read_expiry(text: str, flag: str | None = None) -> datetime:
    now = datetime.now(UTC)
    try:
        if span := re.fullmatch(r"(\d+) ?([smhdw])", text):
            expiry = now + timedelta(**{_UNITS[span[2]]: int(span[1])})
        else:
            expiry = datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        complaint = f"{text!r} is neither a span such as 90d nor a date such as 2030-06-30."
        raise click.BadParameter(complaint, param_hint=flag) from None
    if fault := expiry_fault(expiry, now.timestamp()):
        raise click.BadParameter(f"it {fault}", param_hint=flag)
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

    \b
    Examples:
      agent-registry token create billing --role publisher --namespace billing
      TOKEN=$(agent-registry token create dashboard --role reader --namespace '*' --expires 90d)
      agent-registry token create assistant --role reader --call-namespace default
    """
    writes, reads, calls = (list(names) or None for names in (namespaces, read_namespaces, call_namespaces))
    request = TokenRequest(name, role, owner, writes, reads, expires, calls)
    made = connect().create_token(request)
    output(made, partial(_print_secret, f"Made the {made.role} token {made.name!r} ({made.id}). Its secret"))


def _print_secret(subject: str, made: NewToken) -> None:
    remark(f"{subject} is shown only now:")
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
    print_table(list(map(_row, page.items)), cut=("NAME", "OWNER", "NAMESPACES"))
    if not page.items:
        remark("No tokens yet. Make one: agent-registry token create NAME --role publisher")


def _row(token: Token) -> dict[str, str]:
    reads, calls = (
        (f"{name} (read)" for name in token.read_namespaces),
        (f"{name} (call)" for name in token.call_namespaces),
    )
    expiry = token.expires_at
    return {
        "ID": token.id,
        "NAME": token.name,
        "ROLE": token.role,
        "OWNER": token.owner,
        "NAMESPACES": ", ".join([*token.namespaces, *reads, *calls]),
        "EXPIRES": "never" if not expiry else moment(expiry) if expiry > datetime.now(UTC) else "expired",
        "LAST USED": moment(token.last_used_at) if token.last_used_at else "-",
    }


def _find(tokens: Sequence[Token], id_or_name: str) -> Token:
    found = [token for token in tokens if token.id == id_or_name] or [
        token for token in tokens if token.name == id_or_name
    ]
    if not found:
        # What was typed is not repeated: it may be the secret.
        raise NotFound("No token has that id or name. `agent-registry token list` shows them.", code="unknown_token")
    if len(found) > 1:
        candidates = ", ".join(f"{token.id} (made {moment(token.created_at)})" for token in found)
        raise InvalidRequest(f"{len(found)} tokens are named {id_or_name!r}: {candidates}. Name one by its id.")
    return found[0]


def _replacement(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...] | None:
    return tuple(NamespaceName(or_all=True)(name) for name in names if name) if names else None


def _namespaces_option(flag: str, help: str) -> Callable[[F], F]:
    name = f"{flag[2:].replace('-', '_')}s"
    return option(flag, name, scoped=True, multiple=True, metavar="NAME", callback=_replacement, help=help)


@command(parent="token")
@click.argument("which", metavar="ID_OR_NAME")
@option("--name", scoped=True, metavar="NAME", help="Its new name.")
@option("--role", scoped=True, type=click.Choice(get_args(Role)), help="Its new role.")
@_namespaces_option("--namespace", "Namespace to use; * is all. Repeats; the first is its home.")
@_namespaces_option("--read-namespace", "One that it only reads. Repeats.")
@_namespaces_option("--call-namespace", "One whose agents it may call through the gateway. Repeats.")
@option("--expires", scoped=True, metavar="WHEN", help="A span such as 90d, an ISO date or time, or `never`.")
@json_option()
@registry_options
def update(which: str, expires: str | None, **changes: Any) -> None:
    """Change a token's rights, and keep its secret.

    A flag for namespaces replaces that whole list, and '' empties it. If the token loses a right, its streams, calls
    and sessions end.

    \b
    Examples:
      agent-registry token update billing --call-namespace billing --call-namespace shared
      agent-registry token update billing --role reader --call-namespace '' --expires 30d
    """
    if expires is not None:
        changes["expires_at"] = None if expires == "never" else _read_expiry(expires, "--expires")
    if (patch := TokenPatch(**changes)) == TokenPatch():
        raise click.UsageError("Name a change, such as --role, --namespace or --expires.")
    api = connect()
    changed = api.update_token(_find(collect(api.tokens).items, which).id, patch)
    output(changed, lambda token: print_table([_row(token)]))


@command(parent="token")
@click.argument("which", metavar="ID_OR_NAME")
@option(
    "--overlap-seconds",
    type=click.IntRange(0, LONGEST_OVERLAP),
    default=Rotation().overlap_seconds,
    metavar="N",
    help="How long the old secret still works. After a leak, give 0.",
)
@json_option()
@registry_options
def rotate(which: str, overlap_seconds: int) -> None:
    """Give a token a new secret, and print it once.

    The token keeps its id and its rights, so its agents and webhooks go on as they are.

    \b
    Examples:
      TOKEN=$(agent-registry token rotate billing)
      agent-registry token rotate billing --overlap-seconds 0
    """
    api = connect()
    rotated = api.rotate_token(_find(collect(api.tokens).items, which).id, overlap_seconds=overlap_seconds)
    old = f"works for {overlap_seconds:,} more seconds" if overlap_seconds else "no longer works"
    output(rotated, partial(_print_secret, f"The old secret of {rotated.name!r} {old}. The new one"))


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
    found = _find(tokens, which)
    api.revoke_token(found.id)
    output(found, lambda token: say(f"Revoked {token.name} ({token.id})"))
    if [token for token in tokens if token.role == "admin"] == [found]:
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


token = click.Group(
    "token", [show, create, list_, update, rotate, revoke, reset], help="Make, list, change and revoke tokens."
)
