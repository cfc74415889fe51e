"""TLS settings for every connection that the server, the client and the commands open."""

import os
import ssl
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import certifi

from registry.protocol.errors import ConfigurationError

# `get_ca_certs` omits a trusted certificate that is not a CA, such as a server's own, so the file's text is kept too.
_file_contents: WeakKeyDictionary[ssl.SSLContext, bytes] = WeakKeyDictionary()


def tls_context(ca_file: Path | str | None = None, *, only: bool = False, source: str = "--ca-file") -> ssl.SSLContext:
    """Return a new context that trusts the system's authorities and those in `ca_file`, or `only` the latter.

    `source` names the setting that gave the file, for the error if it cannot be read.
    """
    context = _trusting_nobody()
    if not only:
        context.load_default_certs()
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
            _file_contents[context] = Path(ca_file).read_bytes()
        except OSError as error:
            detail = f"{source} names {ca_file}, in which no certificate can be read. Give a file in PEM format."
            raise ConfigurationError(detail) from error
    return context


def default_tls() -> ssl.SSLContext:
    """Return the client's shared default. As in httpx, it trusts SSL_CERT_FILE, else SSL_CERT_DIR, else certifi."""
    return _client_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


def trusted_pem(context: ssl.SSLContext) -> bytes | None:
    """Return what the context trusts, for gRPC, which takes no context. None leaves gRPC with its own roots."""
    authorities = "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode()
    return authorities + _file_contents.get(context, b"") or None


@cache
def _client_context(ca_file: str | None, ca_folder: str | None) -> ssl.SSLContext:
    if ca_file or not ca_folder:
        return tls_context(ca_file or certifi.where(), only=True, source="SSL_CERT_FILE")
    context = _trusting_nobody()
    context.load_verify_locations(capath=ca_folder)
    return context


def _trusting_nobody() -> ssl.SSLContext:
    """Return a context that verifies the chain and the host's name, by the same rules on every Python.

    From Python 3.13, `ssl.create_default_context` adds VERIFY_X509_STRICT. That refuses a private authority with no key
    identifiers or no `keyUsage`, such as those of older EKS clusters and of `openssl req -x509`.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate authority can be trusted without its root
    return context
