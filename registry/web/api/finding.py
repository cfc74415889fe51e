"""Routes that find agents: resolve, search, skills and tags."""

from registry.protocol.errors import NoLiveAgent, NoMatch, UnknownSkill
from registry.protocol.schemas import Page, Resolution, SearchPage, SkillSummary, TagSummary
from registry.web.api.routing import route
from registry.web.queries import ListQuery, ResolveQuery, SearchQuery
from registry.web.request import WebRequest

_REFUSALS = (UnknownSkill, NoLiveAgent, NoMatch)
_QUESTION = {"q": "把英文翻译成中文"}


@route("GET", "/v1/resolve", query=ResolveQuery, reply=Resolution, errors=_REFUSALS)
async def resolve(request: WebRequest) -> Resolution:
    """Get live agents for a skill

    The agents come in weighted random order: call the first, and fail over to the rest.
    They are from the token's first namespace unless `namespace` is given.
    """
    return await _resolve(request, request.query(ResolveQuery))


@route("POST", "/v1/resolve", body=ResolveQuery, example=_QUESTION, reply=Resolution, errors=_REFUSALS)
async def resolve_by_body(request: WebRequest) -> Resolution:
    """Resolve, with a question too long for a URL"""
    return await _resolve(request, await request.payload(ResolveQuery))


@route("GET", "/v1/search", query=SearchQuery, reply=SearchPage)
async def search(request: WebRequest) -> SearchPage:
    """Search by words and meaning

    Best first, one result per agent, with replicas shown as one.
    """
    return await _search(request, request.query(SearchQuery))


@route("POST", "/v1/search", body=SearchQuery, example=_QUESTION, reply=SearchPage)
async def search_by_body(request: WebRequest) -> SearchPage:
    """Search, with a question too long for a URL"""
    return await _search(request, await request.payload(SearchQuery))


@route("GET", "/v1/skills", query=ListQuery, reply=Page[SkillSummary])
async def list_skills(request: WebRequest) -> Page[SkillSummary]:
    """List skills, with how many agents offer each"""
    query = request.query(ListQuery)
    return request.operations.browsing.skills(request.user, query.filters, limit=query.limit, cursor=query.cursor)


@route("GET", "/v1/tags", query=ListQuery, reply=Page[TagSummary])
async def list_tags(request: WebRequest) -> Page[TagSummary]:
    """List tags, with how many agents have each"""
    query = request.query(ListQuery)
    return request.operations.browsing.tags(request.user, query.filters, limit=query.limit, cursor=query.cursor)


async def _resolve(request: WebRequest, query: ResolveQuery) -> Resolution:
    return await request.operations.resolving.resolve(request.user, query.filters, q=query.q, limit=query.limit)


async def _search(request: WebRequest, query: SearchQuery) -> SearchPage:
    return await request.operations.search.search(
        request.user, query.q, query.filters, status=query.status, limit=query.limit, cursor=query.cursor
    )


ROUTES = [resolve, resolve_by_body, search, search_by_body, list_skills, list_tags]
