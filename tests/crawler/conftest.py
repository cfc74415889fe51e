import ssl

import pytest
import trustme


@pytest.fixture
def names():
    """What the fake resolver answers. Every name stands for loopback unless a test says otherwise."""
    return {}


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("a.example").configure_cert(context)
    return context


@pytest.fixture
async def named_registry(start_registry, names, tls, tmp_path):
    async def resolver(host):
        return [names.get(host, "127.0.0.1")]

    return await start_registry(resolver=resolver, ca_file=tmp_path / "ca.pem", deny_network=("127.0.0.9/32",))
