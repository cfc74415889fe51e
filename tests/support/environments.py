"""Virtual environments for libraries that cannot share the project's, built on first use and kept in .cache/.

`python -m tests.support.environments` builds them all ahead of time.
"""

import hashlib
import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from tests.support.programs import CACHE, ROOT, exclusive, program

THIN_CLIENT = ROOT / "packaging" / "client"
# Pins every indirect dependency at once: old SDKs set no upper bounds, and a later release would break them.
RELEASED_BEFORE = "2027-01-01T00:00:00Z"


@dataclass(frozen=True)
class Recipe:
    requirements: tuple[str, ...]
    python: str | None = None  # Used if it is installed.
    thin_client: bool = False
    on_top_of_project: bool = False


# What `make test` needs.
LIBRARIES = {
    "a2a-0.2": Recipe(("a2a-sdk==0.2.16", "uvicorn"), python="3.10", thin_client=True),
    "a2a-0.3": Recipe(("a2a-sdk[http-server,grpc]==0.3.26", "uvicorn"), thin_client=True),
    "a2a-1.3": Recipe(("a2a-sdk[http-server,grpc]==1.3.0", "uvicorn"), thin_client=True),
    "python-a2a": Recipe(("python-a2a==0.5.10",), thin_client=True),
}
# What `make test-interop` needs.
FRAMEWORKS = {
    "adk": Recipe(("google-adk[a2a]==2.17.1", "uvicorn"), thin_client=True),
    "strands": Recipe(("strands-agents[a2a]==1.72.0",), thin_client=True),
    "agent-framework": Recipe(
        ("agent-framework-a2a==1.0.0b261112", "a2a-sdk[http-server]", "uvicorn"), thin_client=True
    ),
    "fasta2a": Recipe(("fasta2a[pydantic-ai]==2.1.1", "uvicorn"), thin_client=True),
    "agno": Recipe(("agno[os,a2a]==3.1.10",), thin_client=True),
    "langgraph": Recipe(("langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7"), thin_client=True),
    "a2a-0.2.10": Recipe(("a2a-sdk==0.2.10", "uvicorn"), thin_client=True),
    # Always give it --registry-url: its default is a public host.
    "hf-discover": Recipe(("hf-discover==1.3.7",)),
    "langchain": Recipe(("langchain-core==1.9.8",), on_top_of_project=True),
    "langchain-mcp": Recipe(("langchain==1.5.0", "langchain-mcp-adapters==0.3.2")),
}
# What only the benchmarks need.
PEERS = {"litellm": Recipe(("litellm[proxy]==1.108.22", "a2a-sdk"))}
RECIPES = LIBRARIES | FRAMEWORKS | PEERS


@cache
def environment(name: str) -> Path:
    """The python of an environment in `RECIPES`. Its commands lie beside it."""
    recipe = RECIPES[name]
    folder = CACHE / "environments" / f"{name}-{_digest(repr((recipe, RELEASED_BEFORE, sys.prefix)).encode())}"
    python, built, client = folder / "bin" / "python", folder / "built", folder / "client-digest"
    with exclusive(folder.with_name(f"{name}.lock")):
        if not (built.exists() and python.exists()):
            _build(recipe, folder)
            built.touch()
        if recipe.thin_client:
            digest = _client_digest()
            if not client.exists() or client.read_text() != digest:
                _install(python, "--reinstall-package=agent-registry-client", THIN_CLIENT)
                client.write_text(digest)
    return python


@cache
def node_modules(project: Path) -> Path:
    """The packages in a folder's package-lock.json, installed."""
    folder = CACHE / "environments" / f"node-{_digest((project / 'package-lock.json').read_bytes())}"
    with exclusive(folder.with_name("node.lock")):
        if not (folder / "built").exists():
            folder.mkdir(exist_ok=True)
            for manifest in project.glob("package*.json"):
                shutil.copy(manifest, folder)
            npm = [program("node"), program("node").with_name("npm"), "ci", "--ignore-scripts", "--no-audit"]
            subprocess.run([*npm, "--no-update-notifier", "--loglevel=error"], cwd=folder, check=True)
            (folder / "built").touch()
    return folder / "node_modules"


def uv(*arguments: str | Path, **variables: str) -> str:
    """Run the project's own uv, and return what it prints."""
    command = [find_uv_bin(), "--no-python-downloads", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if result.returncode:
        raise RuntimeError(f"`uv {' '.join(map(str, arguments))}` failed:\n{result.stderr}")
    return result.stdout.strip()


def share_project_libraries(folder: Path) -> None:
    """Let an environment import, after its own libraries, those of the project's."""
    (libraries,) = folder.glob("lib/*/site-packages")
    (libraries / "project.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")


def _build(recipe: Recipe, folder: Path) -> None:
    uv("venv", "--clear", "--python", _interpreter(recipe.python), folder)
    _install(folder / "bin" / "python", f"--exclude-newer={RELEASED_BEFORE}", *recipe.requirements)
    if recipe.on_top_of_project:
        share_project_libraries(folder)


def _install(python: Path, *arguments: str | Path) -> None:
    uv("pip", "install", "--python", python, *arguments)


def _interpreter(version: str | None) -> str:
    try:
        # pyenv's shims hide every version but the chosen one.
        return uv("python", "find", "--system", version, PYENV_VERSION=version) if version else sys.executable
    except RuntimeError:
        return sys.executable


def _client_digest() -> str:
    sources = [*ROOT.glob("registry/*.py"), *THIN_CLIENT.glob("*.*")]
    sources += [path for part in ("client", "calling", "protocol") for path in ROOT.glob(f"registry/{part}/**/*.py")]
    return _digest(b"".join(path.read_bytes() for path in sorted(sources)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


if __name__ == "__main__":
    for wanted in sys.argv[1:] or LIBRARIES:
        environment(wanted)
