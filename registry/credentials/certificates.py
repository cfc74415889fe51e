"""TLS client certificates."""

import secrets
import ssl
import tempfile
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from registry.protocol.credentials import Certificate
from registry.protocol.errors import InvalidRequest


class ClientCertificate:
    """Raises `InvalidRequest` if the certificate or its key cannot be read, or they do not belong together."""

    def __init__(self, given: Certificate) -> None:
        try:
            chain = x509.load_pem_x509_certificates(given.cert.encode())
        except (ValueError, x509.InvalidVersion):
            raise InvalidRequest("`certificate.cert` holds no certificate in PEM format.") from None
        try:
            self._key = serialization.load_pem_private_key(given.key.encode(), password=None)
        except TypeError:
            raise InvalidRequest("`certificate.key` has a passphrase. Remove it with `openssl pkey`.") from None
        except (ValueError, UnsupportedAlgorithm):
            raise InvalidRequest("`certificate.key` holds no private key in PEM format.") from None
        self.expires_at: datetime = chain[0].not_valid_after_utc
        self.chain_pem = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)
        self.key_pem = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
        try:
            self.load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        except ssl.SSLError as error:
            cause = (error.reason or "unknown fault").lower().replace("_", " ")
            detail = f"TLS cannot use `certificate`: {cause}. `key` must belong to the first certificate in `cert`."
            raise InvalidRequest(detail) from None

    def load_into(self, tls: ssl.SSLContext) -> None:
        # The ssl module reads a key only from a file, so write one, encrypted with a password that is never stored.
        password = secrets.token_hex(32).encode()
        encryption = serialization.BestAvailableEncryption(password)
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.chain_pem + self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
            file.flush()
            tls.load_cert_chain(file.name, password=password)
