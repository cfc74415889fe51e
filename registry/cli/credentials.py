"""The command `credential`. No flag takes a secret, since other users of the machine can read a process's flags."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from registry.cli.connection import collect, connect
from registry.cli.options import command, json_option, option, pairs, registry_options, together
from registry.cli.tables import print_table
from registry.cli.terminal import count, moment, output, remark, say
from registry.protocol.credentials import Certificate, Credential, CredentialRequest, OAuth2, Reencrypted
from registry.protocol.schemas import Page

_SECRETS, _OAUTH = "Secrets", "OAuth 2.0 client credentials"
_FILE = click.Path(exists=True, dir_okay=False)

_owner_option = option("--owner", scoped=True, help="For admins: whose it is. Unset, your token's owner.")


def _by_name(flag: str, parameter: str, what: str) -> Any:
    help = f"{what}. Repeats."
    return option(
        flag, parameter, scoped=True, section=_SECRETS, multiple=True, metavar="NAME=SOURCE", callback=pairs, help=help
    )


_contents = together(
    click.argument("name"),
    option(
        "--for",
        "prefixes",
        scoped=True,
        multiple=True,
        required=True,
        metavar="URL",
        help="A URL prefix to which it may be sent. Repeats.",
    ),
    option("--bearer", scoped=True, section=_SECRETS, metavar="SOURCE", help="A bearer token."),
    _by_name("--header", "headers", "A header"),
    _by_name("--query", "query", "A query parameter"),
    option("--cert", scoped=True, section=_SECRETS, type=_FILE, help="A client certificate, in PEM."),
    option("--key", scoped=True, section=_SECRETS, metavar="FILE", help="Its key. Unset, the certificate's file."),
    option("--token-url", scoped=True, section=_OAUTH, metavar="URL", help="The issuer's token endpoint."),
    option("--client-id", scoped=True, section=_OAUTH, metavar="ID", help="The client's id."),
    option("--client-secret", scoped=True, section=_OAUTH, metavar="SOURCE", help="Its secret. Unset, a prompt."),
    option("--scope", "scopes", scoped=True, section=_OAUTH, multiple=True, help="A scope to ask for. Repeats."),
    option("--audience", scoped=True, section=_OAUTH, help="The audience to ask for."),
    _owner_option,
    json_option(),
    registry_options,
)


@command(parent="credential")
@_contents
def create(**given: Any) -> None:
    """Store an agent's credential.

    A SOURCE says where a secret is read from: env:VARIABLE, file:PATH, or - for a prompt or standard input.

    \b
    Examples:
      agent-registry credential create billing --for https://agents.example/billing --bearer -
      agent-registry credential create crm --for https://crm.example --header X-Api-Key=env:CRM_KEY
      agent-registry credential create ledger --for https://ledger.example --cert client.pem --key client.key
    """
    stored = connect().create_credential(_request(**given))
    output(stored, lambda _: say(f"Stored {stored.name}. Register its agents with --credential {stored.name}"))
    _warn_unless_ready(stored)


@command(parent="credential")
@_contents
def replace(**given: Any) -> None:
    """Replace a credential whole, with no call lost.

    A SOURCE says where a secret is read from: env:VARIABLE, file:PATH, or - for a prompt or standard input.

    \b
    Examples:
      agent-registry credential replace billing --for https://agents.example/billing --bearer file:new-token.txt
    """
    stored = connect().replace_credential(given["name"], _request(**given))
    output(stored, lambda _: say(f"Replaced {stored.name}. Checking {count(stored.agents, 'agent')} with it."))
    _warn_unless_ready(stored)


def _request(
    *,
    name: str,
    prefixes: tuple[str, ...],
    owner: str | None,
    bearer: str | None,
    headers: dict[str, str],
    query: dict[str, str],
    cert: str | None,
    key: str | None,
    **oauth2: Any,
) -> CredentialRequest:
    if key and not cert:
        raise click.UsageError("--key needs --cert.")
    if not (bearer or headers or query or cert or any(oauth2.values())):
        raise click.UsageError("Give --bearer, --header, --query, --cert or --token-url.")
    return CredentialRequest(
        name=name,
        prefixes=list(prefixes),
        owner=owner,
        bearer=bearer and read_secret(bearer, "--bearer"),
        headers={header: read_secret(source, "--header", header) for header, source in headers.items()} or None,
        query={parameter: read_secret(source, "--query", parameter) for parameter, source in query.items()} or None,
        oauth2=_oauth2(**oauth2) if any(oauth2.values()) else None,
        certificate=Certificate(cert=_file(cert, "--cert"), key=_file(key or cert, "--key")) if cert else None,
    )


def _oauth2(
    token_url: str | None,
    client_id: str | None,
    client_secret: str | None,
    scopes: tuple[str, ...],
    audience: str | None,
) -> OAuth2:
    if not (token_url and client_id):
        raise click.UsageError("OAuth 2.0 needs both --token-url and --client-id.")
    secret = read_secret(client_secret or "-", "--client-secret")
    return OAuth2(
        token_url=token_url, client_id=client_id, client_secret=secret, scopes=list(scopes) or None, audience=audience
    )


def read_secret(source: str, flag: str, label: str = "") -> str:
    """Read a secret from its source. No error quotes the source, which may be the secret itself, given by mistake."""
    kind, _, where = source.partition(":")
    if kind == "env":
        secret = os.environ.get(where, "")
    elif kind == "file":
        secret = _file(where, flag)
    elif source != "-":
        advice = "Give env:VARIABLE, file:PATH, or - for a prompt."
        raise click.UsageError(f"{flag} takes no secret, since other users can read a command's flags. {advice}")
    elif sys.stdin.isatty():
        secret = click.prompt(f"Secret for {label or flag}", hide_input=True, err=True)
    else:
        secret = sys.stdin.buffer.readline().decode("utf-8-sig", "replace")
    if not secret.strip():
        raise click.UsageError(f"The secret for {flag} is empty, or its variable is not set.")
    return secret.strip()


def _file(path: str, flag: str) -> str:
    try:
        return Path(path).expanduser().read_text("utf-8-sig", "replace")
    except OSError as error:
        raise click.UsageError(f"The file for {flag} cannot be read: {error.strerror}.") from None


def _warn_unless_ready(stored: Credential) -> None:
    if stored.reason:
        remark(f"Warning: {stored.reason}")


@command("list", parent="credential")
@option("--owner", scoped=True, help="For admins: only this owner's.")
@json_option()
@registry_options
def list_(owner: str | None) -> None:
    """List credentials, without their secrets.

    \b
    Examples:
      agent-registry credential list
    """
    output(collect(connect().credentials, owner=owner), _print_credentials)


def _print_credentials(page: Page[Credential]) -> None:
    rows = [
        {
            "NAME": stored.name,
            "OWNER": stored.owner,
            "HOLDS": ", ".join(stored.kinds),
            "FOR": ", ".join(stored.prefixes),
            "AGENTS": str(stored.agents),
            "STATE": stored.state,
            "EXPIRES": moment(stored.expires_at) if stored.expires_at else "",
            "WHY": stored.reason,
        }
        for stored in page.items
    ]
    print_table(rows, cut=("OWNER", "FOR"), note="WHY")
    if not page.items:
        remark("No credentials yet. See: agent-registry credential create --help")


@command(parent="credential")
@click.argument("name")
@option("--force", scoped=True, is_flag=True, help="Remove it although agents name it. They go down.")
@_owner_option
@json_option()
@registry_options
def remove(name: str, force: bool, owner: str | None) -> None:
    """Remove a credential.

    \b
    Examples:
      agent-registry credential remove billing
    """
    connect().remove_credential(name, owner=owner, force=force)
    output({"removed": name}, lambda _: say(f"Removed {name}"))


@command(parent="credential")
@json_option()
@registry_options
def reencrypt() -> None:
    """Encrypt every credential with the current secret key.

    For admins who rotate the key. The exit code is 1 if the node could not decrypt them all.

    \b
    Examples:
      agent-registry credential reencrypt
    """
    counts = connect(timeout=600).reencrypt_credentials()
    output(counts, _print_counts)
    if counts.unreadable:
        sys.exit(1)


def _print_counts(counts: Reencrypted) -> None:
    say(f"Encrypted {count(counts.reencrypted, 'credential')} anew; {counts.unchanged:,} had the current key already.")
    if counts.unreadable:
        advice = "Set AGENT_REGISTRY_FALLBACK_SECRET_KEY to the old key, and run this again."
        remark(f"No key of this node decrypts {count(counts.unreadable, 'credential')}. {advice}")


credential = click.Group(
    "credential", [create, list_, replace, remove, reencrypt], help="Store the secrets with which agents are called."
)
