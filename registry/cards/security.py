"""Security schemes and requirements, from 0.1's `authentication` and OpenAPI's shapes to those of A2A 1.0."""

from itertools import islice
from typing import Any

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import MAX_ITEMS, Fields, Vocabulary, clean, fold
from registry.cards.problems import quote

_API_KEY, _HTTP, _OAUTH2 = "apiKeySecurityScheme", "httpAuthSecurityScheme", "oauth2SecurityScheme"
_OPEN_ID, _MTLS = "openIdConnectSecurityScheme", "mtlsSecurityScheme"
# For each kind of scheme: its text fields, and the fields that it requires.
_KINDS = {
    _API_KEY: (("description", "location", "name"), ("location", "name")),
    _HTTP: (("description", "scheme", "bearerFormat"), ("scheme",)),
    _OAUTH2: (("description", "oauth2MetadataUrl"), ("flows",)),
    _OPEN_ID: (("description", "openIdConnectUrl"), ("openIdConnectUrl",)),
    _MTLS: (("description",), ()),
}
_HTTP_SCHEMES = ("bearer", "basic", "digest")
_TYPES = {
    "apikey": _API_KEY,
    "oauth2": _OAUTH2,
    "oauth": _OAUTH2,
    "openidconnect": _OPEN_ID,
    "oidc": _OPEN_ID,
    "mutualtls": _MTLS,
    "mtls": _MTLS,
} | dict.fromkeys(("http", *_HTTP_SCHEMES), _HTTP)
_OPEN = ("none", "public", "anonymous", "noauth")
# Safest first, since A2A 1.0 allows only one flow for each scheme.
_FLOW_URLS = {
    "authorizationCode": ("authorizationUrl", "tokenUrl", "refreshUrl"),
    "clientCredentials": ("tokenUrl", "refreshUrl"),
    "deviceCode": ("deviceAuthorizationUrl", "tokenUrl", "refreshUrl"),
    "implicit": ("authorizationUrl", "refreshUrl"),
    "password": ("tokenUrl", "refreshUrl"),
}
_SCHEME = Vocabulary(
    "type description in location name scheme bearerFormat flows oauth2MetadataUrl openIdConnectUrl "
    + " ".join(_KINDS),
    apiKey=_API_KEY,
    http=_HTTP,
    httpAuth=_HTTP,
    oauth2=_OAUTH2,
    openIdConnect=_OPEN_ID,
    mtls=_MTLS,
    mutualTls=_MTLS,
    mutualTlsSecurityScheme=_MTLS,
)
# The Java SDK writes no type, so the kind is known only by a field that no other has.
_KIND_BY_FIELD = {"openIdConnectUrl": _OPEN_ID, "flows": _OAUTH2, "scheme": _HTTP, "in": _API_KEY, "location": _API_KEY}
_FLOWS = Vocabulary(" ".join(_FLOW_URLS))
_FLOW = Vocabulary("authorizationUrl deviceAuthorizationUrl tokenUrl refreshUrl scopes pkceRequired")


def read_security(card: Fields) -> JsonObject:
    """Return the card's `securitySchemes` and `securityRequirements`, leaving out either if it is empty."""
    if card.values.keys().isdisjoint(("securitySchemes", "securityRequirements", "security", "authentication")):
        return {}
    schemes = {}
    defined = card.mapping("securitySchemes")
    if len(defined) > MAX_ITEMS:
        card.too_many("securitySchemes", MAX_ITEMS)
    for name, written in islice(defined.items(), MAX_ITEMS):
        if scheme := _scheme(card, "securitySchemes", name, written):
            schemes[clean(name)] = scheme
    requirements = read_requirements(card)
    if card.has("authentication"):
        fault = "`authentication` is from A2A 0.1, and today's clients ignore it"
        card.warn("old_authentication", "authentication", fault, "Use `securitySchemes` and `securityRequirements`")
        if not schemes and not requirements:
            schemes, requirements = _from_authentication(card)
    for name in (name for requirement in requirements for name in requirement["schemes"] if name not in schemes):
        fault = f"The scheme {quote(name)} is required, but not defined"
        card.warn("undefined_security_scheme", "securityRequirements", fault, "Define it in `securitySchemes`")
    return _without_empty({"securitySchemes": schemes, "securityRequirements": requirements})


def read_requirements(fields: Fields) -> list[JsonObject]:
    """Return the alternative requirements of a card or a skill. One with no schemes admits anyone."""
    key = "securityRequirements" if fields.values.get("securityRequirements") else "security"
    requirements = []
    for written in fields.items(key):
        if isinstance(written, str):
            written = {written: []}
        elif isinstance(written, dict) and isinstance(written.get("schemes"), dict):
            written = written["schemes"]
        if isinstance(written, dict) and len(written) > MAX_ITEMS:
            fields.too_many(key, MAX_ITEMS)
            written = dict(islice(written.items(), MAX_ITEMS))
        if isinstance(written, dict) and all(isinstance(v, list | dict | None) for v in written.values()):
            requirements.append({"schemes": {clean(name): {"list": _scopes(v)} for name, v in written.items()}})
        else:
            fields.wrong_type(key, "a list of objects that map schemes to scopes")
    return requirements


def _scopes(written: Any) -> list[str]:
    scopes = written.get("list") if isinstance(written, dict) else written
    return [clean(scope) for scope in scopes if isinstance(scope, str)] if isinstance(scopes, list) else []


def _scheme(card: Fields, key: str, name: str, written: Any) -> JsonObject | None:
    fields = Fields(_as_oneof(written), _SCHEME, key, card.warnings)
    written_type = fold(fields.text("type"))
    implied = None if written_type else next((kind for key, kind in _KIND_BY_FIELD.items() if fields.has(key)), None)
    if kind := next(filter(fields.has, _KINDS), None):
        fields = fields.child(kind, _SCHEME)
    elif not (kind := _TYPES.get(written_type, implied)):
        if written_type not in _OPEN:
            fault = f"The scheme {quote(name)} is of no type that A2A defines, and is not served"
            fix = "Describe it as an API key, HTTP, OAuth 2, OpenID Connect or mutual TLS scheme"
            card.warn("unknown_security_scheme", key, fault, fix)
        return None

    texts, needed = _KINDS[kind]
    scheme: JsonObject = {text: fields.text(text) for text in texts}
    if kind == _API_KEY:
        scheme["location"] = (scheme["location"] or fields.text("in")).lower()
    elif kind == _HTTP and written_type in _HTTP_SCHEMES:
        scheme["scheme"] = scheme["scheme"] or written_type
    elif kind == _OAUTH2:
        scheme["flows"] = _flows(
            Fields(_as_oneof(fields.mapping("flows")), _FLOWS, fields.at("flows"), card.warnings), name
        )
    if missing := [field for field in needed if not scheme[field]]:
        fault = f"The scheme {quote(name)} has no `{missing[0]}`, so a client cannot use it"
        card.warn("incomplete_security_scheme", key, fault, "Complete the scheme")
    return {kind: _without_empty(scheme)}


def _as_oneof(written: Any) -> JsonObject:
    """Unwrap a protobuf oneof as the JavaScript SDK serves it: `{"scheme": {"$case": NAME, "value": …}}`."""
    match written:
        case {"scheme": {"$case": str(name), "value": value}} | {"flow": {"$case": str(name), "value": value}}:
            return {name: value}
    return written if isinstance(written, dict) else {}


def _flows(flows: Fields, scheme_name: str) -> JsonObject:
    offered = list(filter(flows.has, _FLOW_URLS))
    if not offered:
        return {}
    name = offered[0]
    if len(offered) > 1:
        fault = f"The scheme {quote(scheme_name)} has several flows, and A2A 1.0 allows one, so {name} is served"
        flows.warn("several_oauth_flows", "", fault, "Give each flow a scheme of its own")
    fields = flows.child(name, _FLOW)
    flow = _without_empty({url: fields.text(url) for url in _FLOW_URLS[name]})
    scopes = fields.values.get("scopes")
    described = scopes if isinstance(scopes, dict) else dict.fromkeys(_scopes(scopes))
    flow["scopes"] = {clean(scope): clean(text) if isinstance(text, str) else "" for scope, text in described.items()}
    if name == "authorizationCode" and fields.flag("pkceRequired"):
        flow["pkceRequired"] = True
    return {name: flow}


def _from_authentication(card: Fields) -> tuple[JsonObject, list[JsonObject]]:
    """Convert A2A 0.1's list of alternative scheme names. Authors also write a single name, or objects."""
    block = card.values["authentication"]
    listed = block.get("schemes", block) if isinstance(block, dict) else block
    optional = isinstance(block, dict) and block.get("required") is False
    schemes = {}
    for entry in listed[: MAX_ITEMS - 1] if isinstance(listed, list) else [listed]:
        written = entry if isinstance(entry, dict) else {"type": entry}
        name = written.get("type") or written.get("scheme")
        if isinstance(name, str):
            optional = optional or fold(name) in _OPEN
            if scheme := _scheme(card, "authentication", name, written | {"type": name}):
                schemes[clean(name)] = scheme
    requirements: list[JsonObject] = [{"schemes": {name: {"list": []}}} for name in schemes]
    if schemes and optional:
        requirements.append({"schemes": {}})
    return schemes, requirements


def _without_empty(values: JsonObject) -> JsonObject:
    return {key: value for key, value in values.items() if value}
