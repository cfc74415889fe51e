"""The commands `approve`, `block`, `withdraw` and `approvals`."""

from collections.abc import Sequence
from typing import get_args

import click

from registry.cli.connection import collect, connect, remark_on_rest
from registry.cli.filters import namespaces_option
from registry.cli.options import (
    SECTION,
    NamespaceName,
    command,
    json_option,
    limit_option,
    option,
    registry_options,
    together,
)
from registry.cli.tables import print_table
from registry.cli.terminal import count, moment, output, remark, say
from registry.client.api import every
from registry.protocol.approvals import EVERY_SKILL, Approval, ApprovalPage, Decided, Decision
from registry.protocol.errors import NotFound
from registry.protocol.schemas import ApprovalState, skill_key

_of_an_owners_skills = together(
    click.argument("owner"),
    click.argument("skills", metavar="SKILL...", nargs=-1, required=True),
    json_option(),
    registry_options,
    option("--namespace", section=SECTION, metavar="NAME", type=NamespaceName(), help="Unset, the token's first."),
)


@command()
@_of_an_owners_skills
def approve(owner: str, skills: Sequence[str], namespace: str | None) -> None:
    """Let an owner's skills be handed out.

    Each SKILL is an id, or '*' for all of the owner's, present and future. It need not be registered yet.

    \b
    Examples:
      agent-registry approve billing issue_invoice --namespace prod
      agent-registry approve billing '*' --namespace prod
    """
    _decide(owner, skills, namespace, "approved")


@command()
@_of_an_owners_skills
def block(owner: str, skills: Sequence[str], namespace: str | None) -> None:
    """Keep an owner's skills from being handed out.

    Each SKILL is an id or a name, or '*' for all of the owner's. It holds at any URL, until you `withdraw` it.

    \b
    Examples:
      agent-registry block billing issue_refund
    """
    _decide(owner, skills, namespace, "blocked")


def _decide(owner: str, skills: Sequence[str], namespace: str | None, state: Decided) -> None:
    api = connect()
    namespace = namespace or api.whoami().namespace
    for skill in skills:
        approval = api.decide(Decision(namespace, owner, skill, state))
        output(approval, _print_decision, streaming=True)
        if approval.warning:
            remark(f"Warning: {approval.warning}")


def _print_decision(approval: Approval) -> None:
    withheld = f", and withheld from {count(approval.agents, 'agent')}" if approval.state == "blocked" else ""
    say(f"{_title(approval)} is {approval.state}{withheld}")


@command()
@_of_an_owners_skills
def withdraw(owner: str, skills: Sequence[str], namespace: str | None) -> None:
    """Take back an approval or a block.

    The skill then awaits approval where that is required, and is handed out elsewhere.

    \b
    Examples:
      agent-registry withdraw billing issue_refund
    """
    api = connect()
    namespace = namespace or api.whoami().namespace
    decisions = every(api.approvals, namespace=namespace, owner=owner, state=get_args(Decided))
    by_key = {skill_key(it.skill): it for it in decisions}
    if missing := [skill for skill in skills if skill_key(skill) not in by_key]:
        raise NotFound(f"There is no decision on {missing[0]!r} of {owner!r} in {namespace!r}. Nothing was changed.")
    for approval in {key: by_key[key] for key in map(skill_key, skills)}.values():
        api.withdraw_decision(approval.id)
        output(approval, lambda it: say(f"{_title(it)} is no longer {it.state}"), streaming=True)


@command()
@option("--state", scoped=True, multiple=True, type=click.Choice(get_args(ApprovalState)), help="Repeats.")
@option("--owner", scoped=True, metavar="NAME", help="Only this owner's.")
@option("--stop-requiring", metavar="NAMESPACE", help="First turn approval off for this namespace.")
@limit_option()
@json_option()
@registry_options
@namespaces_option()
def approvals(
    state: Sequence[str], owner: str | None, stop_requiring: str | None, limit: int | None, namespace: Sequence[str]
) -> None:
    """List approved, blocked and awaiting skills.

    \b
    Examples:
      agent-registry approvals --state awaiting
    """
    api = connect()
    if stop_requiring:
        api.stop_requiring_approval(stop_requiring)
    output(collect(api.approvals, limit, state=state, owner=owner, namespace=namespace), _print_approvals)


def _print_approvals(page: ApprovalPage) -> None:
    rows = [
        {
            "NAMESPACE": approval.namespace,
            "OWNER": approval.owner,
            "SKILL": approval.skill,
            "STATE": approval.state,
            "WITHHELD FROM": count(approval.agents, "agent") if approval.agents else None,
            "DECIDED": f"{moment(approval.decided_at)} by {approval.decided_by}" if approval.decided_at else None,
        }
        for approval in page.items
    ]
    print_table(rows, cut=("OWNER", "SKILL", "DECIDED"))
    remark(
        f"Approval is required in: {', '.join(page.required)}." if page.required else "No namespace requires approval."
    )
    remark_on_rest(page)


def _title(approval: Approval) -> str:
    skill = "Every skill" if approval.skill == EVERY_SKILL else repr(approval.skill)
    return f"{skill} of {approval.owner!r} in {approval.namespace!r}"
