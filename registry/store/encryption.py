"""Encrypts secrets with a key that is not in the database."""

import os
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from registry.protocol.errors import Conflict, RegistryUnavailable
from registry.settings import Settings

KEY_FILE = "secret-key"

_NO_KEY = (
    "This registry cannot store a secret, because it has no key to encrypt it with. An admin must set "
    "AGENT_REGISTRY_SECRET_KEY to the same random text on every node, such as that of `openssl rand -base64 32`."
)


class Keyring:
    """The secret key, which encrypts, and the keys that only decrypt.

    A `context` says what a secret is for. It is authenticated but not stored, so a ciphertext that is copied to another
    row does not decrypt. AES-SIV needs no nonce, which keeps two exports of the same contents identical.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The nodes of a Postgres database share no folder, so each would generate a different key.
        is_sqlite = (settings.database_url or "sqlite").startswith("sqlite")
        self._file = settings.data_dir / KEY_FILE if is_sqlite else None

    @property
    def has_key(self) -> bool:
        return bool(self._settings.secret_key or self._generated_key())

    def encrypt(self, data: bytes, context: str) -> bytes:
        """Encrypt with the secret key. If none is set, a registry on SQLite generates one."""
        key = self._settings.secret_key or self._generated_key() or self._generate_key()
        return _cipher(key).encrypt(data, [context.encode()])

    def decrypt(self, encrypted: bytes, context: str) -> bytes | None:
        """Return None if no key of this node decrypts it."""
        for key in filter(None, (self._settings.secret_key, self._settings.fallback_secret_key, self._generated_key())):
            with suppress(InvalidTag):
                return _cipher(key).decrypt(encrypted, [context.encode()])
        return None

    def _generated_key(self) -> str:
        """Read the key file afresh, since another worker may have generated it, or an operator may have restored it."""
        try:
            return self._file.read_text(errors="replace").strip() if self._file else ""
        except OSError:
            return ""

    def _generate_key(self) -> str:
        if not self._file:
            raise Conflict(_NO_KEY, code="no_secret_key")
        with suppress(OSError), tempfile.NamedTemporaryFile("w", dir=self._file.parent) as draft:
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, self._file)  # unlike a rename, this fails if another worker came first
        if not (key := self._generated_key()):
            detail = f"The registry can neither read nor write the file `{KEY_FILE}` in its data folder."
            raise RegistryUnavailable(f"{detail} An admin must repair it, or set AGENT_REGISTRY_SECRET_KEY.")
        return key


@lru_cache(maxsize=8)
def _cipher(key: str) -> AESSIV:
    # The key may be a passphrase, so scrypt makes each guess at it expensive.
    derivation = Scrypt(salt=b"agent-registry secret key", length=64, n=2**14, r=8, p=1)
    return AESSIV(derivation.derive(os.fsencode(key.strip())))
