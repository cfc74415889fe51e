"""The command `contests`."""

from registry.cli.connection import collect, connect, remark_on_rest
from registry.cli.options import command, json_option, limit_option, option, registry_options
from registry.cli.tables import print_table
from registry.cli.terminal import output, remark
from registry.protocol.contests import Contest
from registry.protocol.schemas import Page


@command()
@option("--allow", scoped=True, metavar="ID", help="First let this agent share its endpoint.")
@option("--withdraw", scoped=True, metavar="ID", help="First take this agent's hold on its endpoint away.")
@limit_option()
@json_option()
@registry_options
def contests(allow: str | None, withdraw: str | None, limit: int | None) -> None:
    """List agents whose endpoint another owner holds.

    The gateway sends a contested agent no message until an admin allows it.

    \b
    Examples:
      agent-registry contests
      agent-registry contests --allow 3f9c2a7d5e1b8c40
    """
    api = connect()
    if allow and api.allow_hold(allow).contested:
        remark(f"The agent {allow} is allowed, and stays contested until a check finds it live at that endpoint.")
    if withdraw:
        api.withdraw_hold(withdraw)
    output(collect(api.contests, limit), _print_contests)


def _print_contests(page: Page[Contest]) -> None:
    rows = [
        {
            "ID": contest.agent_id,
            "STATE": "allowed" if contest.allowed else "contested",
            "NAMESPACE": contest.namespace,
            "OWNER": contest.owner,
            "URL": contest.url,
            "HELD BY": ", ".join(f"{rival.owner} ({rival.agent_id})" for rival in contest.rivals) or None,
        }
        for contest in page.items
    ]
    print_table(rows, cut=("URL", "OWNER", "HELD BY"))
    if not rows:
        remark("No endpoint is contested or shared.")
    remark_on_rest(page)
