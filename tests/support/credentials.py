"""What the tests of credentials share."""

from base64 import b64decode
from secrets import token_hex
from urllib.parse import unquote_plus

from aiohttp import web

SECRET = "s3cr3t/Zq81+hush=="
SECRET_KEY = "a key of the tests, which has over 32 characters"


async def store_credential(registry, *prefixes, name="crm-key", headers=None, replace=False, **fields):
    """Store a credential, by default a bearer token. `sends` are its headers, and `headers` the request's."""
    body = {"name": name, "for": prefixes or ["https://unused.test"], **fields}
    if "sends" in body:
        body["headers"] = body.pop("sends")
    if body.keys().isdisjoint(("bearer", "headers", "query", "oauth2", "certificate")):
        body["bearer"] = SECRET
    method, path = ("PUT", f"/v1/credentials/{name}") if replace else ("POST", "/v1/credentials")
    reply = await registry.http.request(method, path, json=body, headers=headers)
    assert reply.is_success, reply.text
    return reply.json()


def pem_of(issued):
    """A certificate that trustme has issued, as a credential holds it."""
    return {"cert": issued.cert_chain_pems[0].bytes().decode(), "key": issued.private_key_pem.bytes().decode()}


class Issuer:
    """An OAuth 2.0 token endpoint on a stub server, for the client `crm` with the secret SECRET."""

    def __init__(self, stubs, lifetime=600):
        self.client = {"token_url": f"{stubs.url}/token", "client_id": "crm", "client_secret": SECRET}
        self.lifetime, self.takes_basic, self.fault = lifetime, True, None
        self.forms, self.issued = [], []
        stubs.routes["/token"] = self._answer

    async def _answer(self, request):
        self.forms.append(form := dict(await request.post()))
        if self.fault:
            return self.fault(request)
        given = [form.get("client_id"), form.get("client_secret")]
        if self.takes_basic:
            pair = b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            given = list(map(unquote_plus, pair.split(":")))
        if given != ["crm", SECRET] or form["grant_type"] != "client_credentials":
            return web.json_response({"error": "invalid_client", "error_description": repr(given)}, status=401)
        self.issued.append(f"access-token-{len(self.issued)}-{token_hex(8)}")
        return web.json_response({"access_token": self.issued[-1], "token_type": "Bearer", "expires_in": self.lifetime})
