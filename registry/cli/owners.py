"""The command `remove-owner`."""

import click

from registry.cli.connection import connect
from registry.cli.options import command, json_option, option, registry_options
from registry.cli.tables import print_fields
from registry.cli.terminal import output, progress, remark, say
from registry.protocol.tokens import RemovedOwner

_MOST_NAMED = 10


@command("remove-owner")
@click.argument("owner")
@option("--dry-run", is_flag=True, help="Say what would be removed, and change nothing.")
@json_option()
@registry_options
def remove_owner(owner: str, dry_run: bool) -> None:
    """Remove a team that has left, with all that it owns.

    That is its tokens, agents, credentials, webhooks, approvals, calls and usage, and its name in every agent's
    `callers`. It cannot be undone, so try --dry-run first.

    \b
    Examples:
      agent-registry remove-owner billing --dry-run
      agent-registry remove-owner billing
    """
    with progress("Looking" if dry_run else "Removing"):
        removed = connect().remove_owner(owner, dry_run=dry_run)
    output(removed, _print_removed)
    if owner.startswith("oidc:"):
        remark("The registry cannot revoke a JWT. Take this owner's role away at the issuer too.")


def _print_removed(removed: RemovedOwner) -> None:
    say(f"Would remove {removed.owner}, with:" if removed.dry_run else f"Removed {removed.owner}, with:")
    print_fields(
        {
            "  Tokens": _some(removed.tokens),
            "  Sessions": removed.sessions or None,
            "  Agents": _some(removed.agents),
            "  Credentials": _some(removed.credentials),
            "  Webhooks": _some(removed.webhooks),
            "  Approvals": _some(removed.approvals),
            "  Its name in the callers of": _some(removed.callers),
            "  Logged calls": removed.calls,
        }
    )
    if removed.skills_lost:
        say(f"No other owner has a live agent for: {_some(removed.skills_lost)}")


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
