"""What the tests of credentials share."""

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
