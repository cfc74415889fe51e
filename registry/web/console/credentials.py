"""Adding, replacing, testing and removing agents' credentials. No page shows a secret, not even a refused form."""

import asyncio
from functools import partial
from itertools import islice
from typing import Any

from registry.domain.credentials import REFUSED
from registry.domain.filters import Filters
from registry.protocol.credentials import Certificate, Credential, CredentialRequest, OAuth2
from registry.protocol.errors import NotFound, RegistryError
from registry.protocol.schemas import Agent, Owner
from registry.web.console import paging
from registry.web.console.agent_actions import VERDICT_WAIT
from registry.web.console.edits import Edit, as_form
from registry.web.console.forms import WrongFields, checked, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, allows, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import Cursor, NoQuery

_OAUTH2, _CERTIFICATE = ("token_url", "client_id", "client_secret", "scopes", "audience"), ("cert", "key")
_NOT_SECRET = ("name", "owner", "for", "token_url", "scopes", "audience")
_FIELDS = (*_NOT_SECRET, "bearer", "headers", "query", *_OAUTH2, *_CERTIFICATE)
_MOST_TESTED = 10


class CredentialsQuery(NoQuery, frozen=True, kw_only=True):
    cursor: Cursor = None
    replace: str | None = None
    owner: Owner | None = None


@page("/credentials", signed_in=True)
async def list_credentials(request: ConsoleRequest) -> Html:
    query = request.asked(CredentialsQuery)
    if not query.replace:
        return await _credentials_page(request)
    replaced = await _find(request, query.replace, query.owner)
    return await _credentials_page(request, replaced=replaced, form=as_form(_texts_of(replaced)))


@page("/credentials", "POST", writes=True)
async def change_credentials(request: ConsoleRequest) -> Html:
    form, me, credentials = request.filled, request.user, request.operations.credentials
    if name := form.get("remove"):
        # Force the removal only if the page showed the right number of agents, so that new users of the credential are
        # not taken down without a warning.
        found = await _find(request, name, form.get("owner"))
        await credentials.remove(me, name, owner=found.owner, force=form.get("agents") == str(found.agents))
        return redirect(request, "/credentials", f"The credential {quoted(name)} was removed.")
    if name := form.get("test"):
        tested = await _find(request, name, form.get("owner"))
        return await _credentials_page(request, tested=tested, results=await _test(request, tested), form={})
    replaced = await _find(request, form["replace"], form.get("owner")) if "replace" in form else None
    try:
        if replaced:
            edit = Edit(form, _texts_of(replaced))
            form = form | edit.form
            edit.require_no_clash()
            stored = await credentials.replace(me, replaced.name, _credential_request(form))
        else:
            stored = await credentials.create(me, _credential_request(form))
    except RegistryError as error:
        form = {name: text for name, text in form.items() if name in (*_NOT_SECRET, "shown")}
        faults = refusal(error, _FIELDS) if isinstance(error, WrongFields) else {"error": error}
        return await _credentials_page(request, error.status, replaced=replaced, form=form, **faults)
    done = "replaced, and the agents that name it are checked again" if replaced else "stored"
    return redirect(
        request, "/credentials", f"The credential {quoted(stored.name)} is {done}. It is never shown again."
    )


async def _find(request: ConsoleRequest, name: str, owner: str | None) -> Credential:
    me, most = request.user, request.settings.max_credentials_per_owner
    listed = await request.operations.credentials.page(me, owner=owner or me.owner, limit=most)
    if found := next((credential for credential in listed.items if credential.name == name), None):
        return found
    raise NotFound("That credential is no longer there.", code="unknown_credential")


async def _test(request: ConsoleRequest, credential: Credential) -> list[tuple[Agent, str | None]]:
    """Check the credential's agents now, which sends it to them. Return each agent with its fault, or None."""
    me, operations = request.user, request.operations
    owned = (entry.record for entry in operations.browsing.entries(me, Filters(owner=credential.owner)))
    users = (agent for agent in owned if agent.credential == credential.name)
    users = (agent for agent in users if allows(partial(me.require_control, agent)))
    checks = [operations.agents.refresh(me, agent.id, wait=VERDICT_WAIT) for agent in islice(users, _MOST_TESTED)]
    return [(agent, _fault_of(agent)) for agent in await asyncio.gather(*checks)]


def _fault_of(agent: Agent) -> str | None:
    refused = next((problem.message for problem in agent.problems if problem.code == REFUSED), None)
    return refused or (agent.reason if agent.guarded or agent.status not in ("live", "draining") else None)


async def _credentials_page(request: ConsoleRequest, status: int = 200, **context: Any) -> Html:
    cursor = request.asked(CredentialsQuery).cursor
    listed = await request.operations.credentials.page(request.user, limit=paging.ROWS, cursor=cursor)
    shown = {"listed": listed, "cursor": cursor, "replaced": None, "tested": None}
    return render(request, "credentials.html", status, **shown | context)


def _texts_of(credential: Credential) -> dict[str, str]:
    return {"for": "\n".join(credential.prefixes)}


def _credential_request(form: dict[str, str]) -> CredentialRequest:
    values: dict[str, Any] = {name: form[name] for name in ("name", "owner", "bearer") if name in form}
    values["for"] = form.get("for", "").split()
    values |= {
        name: _pairs(name, form[name], sign) for name, sign in (("headers", ":"), ("query", "=")) if name in form
    }
    for part, names in (("oauth2", _OAUTH2), ("certificate", _CERTIFICATE)):
        if given := {name: form[name].replace("\r\n", "\n") for name in names if name in form}:
            values[part] = given | ({"scopes": given["scopes"].split()} if "scopes" in given else {})
            checked(values[part], OAuth2 if part == "oauth2" else Certificate)
    return checked(values, CredentialRequest)


def _pairs(field: str, text: str, sign: str) -> dict[str, str]:
    lines = [line.partition(sign) for line in text.splitlines() if line.strip()]
    if not all(found for _, found, _ in lines):
        raise WrongFields({field: f"Write one to a line, with `{sign}` between its name and its value."})
    return {name.strip(): value.strip() for name, _, value in lines}


ROUTES = [list_credentials, change_credentials]
