import ssl
from contextlib import suppress

import pytest
import trustme

from registry.protocol.errors import ConfigurationError
from registry.protocol.tls import default_tls, tls_context, trusted_pem
from tests.support.authorities import authority_without_key_identifiers


@pytest.fixture
def files(tmp_path):
    return authority_without_key_identifiers(tmp_path)


def shake_hands(context, server_file, host="127.0.0.1"):
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(server_file)
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context.wrap_bio(to_client, to_server, server_hostname=host)
    for side in (client, server_context.wrap_bio(to_server, to_client, server_side=True)):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()


def test_an_authority_that_strict_checks_refuse_is_trusted(files, monkeypatch):
    authority, server = files
    strict = ssl.create_default_context(cafile=authority)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    with pytest.raises(ssl.SSLCertVerificationError, match="Key Identifier"):
        shake_hands(strict, server)

    shake_hands(tls_context(authority), server)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    shake_hands(tls_context(), server)
    shake_hands(default_tls(), server)


def test_the_chain_and_the_host_are_still_checked(files):
    authority, server = files
    with pytest.raises(ssl.SSLCertVerificationError, match="local issuer"):
        shake_hands(tls_context(), server)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(tls_context(authority), server, "other.test")


def test_a_file_adds_to_the_systems_authorities_unless_it_is_the_only_one(files, tmp_path, monkeypatch):
    authority, server = files
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")

    shake_hands(tls_context(other), server)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(tls_context(other, only=True), server)
    assert authority.read_bytes() in trusted_pem(tls_context(other))
    assert authority.read_bytes() not in trusted_pem(tls_context(other, only=True))


def test_grpc_is_given_a_trusted_certificate_that_is_no_authority(files, tmp_path):
    assert trusted_pem(tls_context(tmp_path / "server.crt", only=True)) == (tmp_path / "server.crt").read_bytes()


def test_a_file_with_no_certificate_is_named_with_its_setting(tmp_path):
    (tmp_path / "empty.pem").touch()
    with pytest.raises(ConfigurationError, match=r"--ca-file names .*empty\.pem"):
        tls_context(tmp_path / "empty.pem")
