"""Checking a pasted card."""

import re

from registry.cards.model import BINDINGS
from registry.protocol.schemas import Report
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest


@page("/check", ["GET", "POST"])
async def check_card(request: ConsoleRequest) -> Html:
    if request.method == "GET":
        return render(request, "check.html", report=None)
    # A browser sends each line end as CRLF, which would count against the card's size limit.
    text = dict(request.form_fields).get("card", "").replace("\r\n", "\n")
    report = await request.operations.cards.report(request.user, text.encode())
    context = {"report": report, "obstacles": _obstacles(report), "place": _place_of_syntax_error(report)}
    return render(request, "check.html", form={"card": text}, **context)


def _place_of_syntax_error(report: Report) -> tuple[str, ...] | None:
    messages = " ".join(problem.message for problem in report.problems if problem.code.endswith("_json"))
    found = re.search(r"at line (\d+), column (\d+)", messages)
    return found.groups() if found else None


def _obstacles(report: Report) -> list[str]:
    """Return the reasons why an agent with this card would never be handed out."""
    if not report.card:
        return ["it has an error"]
    bindings = {interface["protocolBinding"] for interface in report.card["supportedInterfaces"]}
    found = {
        "none of its endpoints has a binding that the registry can probe": bindings.isdisjoint(BINDINGS),
        "it has no skill to resolve": not report.card["skills"],
    }
    return [obstacle for obstacle, applies in found.items() if applies]


ROUTES = [check_card]
