"""Checking a pasted card."""

from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest


@page("/check", ["GET", "POST"])
async def check_card(request: ConsoleRequest) -> Html:
    if request.method == "GET":
        return render(request, "check.html", report=None)
    # A browser sends each line end as two characters, which would count against the card's size.
    data = dict(request.form_fields).get("card", "").replace("\r\n", "\n").encode()
    report = await request.operations.cards.report(data)
    return render(request, "check.html", report=report)


ROUTES = [check_card]
