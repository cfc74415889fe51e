"""How the CLI and the client find the registry that runs on their own machine."""

import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from platformdirs import user_data_path

DEFAULT_PORT = 8420
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"


class LocalRegistry(msgspec.Struct, frozen=True):
    url: str
    token: str


def default_data_dir() -> Path:
    return Path(os.environ.get("AGENT_REGISTRY_DATA_DIR") or user_data_path("agent-registry", appauthor=False))


def local_url(host: str, port: int) -> str:
    """Return the URL at which this machine reaches a server that listens on the host and port."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def write_private(path: Path, content: bytes) -> None:
    """Replace a file atomically with one that only its owner can read."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


def announce(data_dir: Path, registry: LocalRegistry) -> None:
    write_private(data_dir / "local.json", msgspec.json.encode(registry))


def find_local(data_dir: Path | None = None) -> LocalRegistry | None:
    """Return the registry that last served from the data folder, or None if there is none that this user may read."""
    try:
        return msgspec.json.decode(((data_dir or default_data_dir()) / "local.json").read_bytes(), type=LocalRegistry)
    except (OSError, msgspec.DecodeError):
        return None


def local_token_for(url: str, data_dir: Path | None = None) -> str | None:
    """Return the local admin token if `url` is the address of the registry that made it, or else None."""
    local = find_local(data_dir)
    return local.token if local and _address(local.url) == _address(url) else None


def _address(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().replace("localhost:", "127.0.0.1:")
