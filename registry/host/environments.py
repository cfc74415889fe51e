"""The Python that meets a card's `requires`: this one, or a cached environment built by uv."""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from platformdirs import user_cache_path
from uv import find_uv_bin

from registry.host.results import ScriptError

BUILD_SECONDS = 900

log = logging.getLogger(__name__)


def python_for(requires: Sequence[Requirement], cache_dir: Path | None = None) -> Path:
    versions = SpecifierSet()
    packages = set()
    for requirement in requires:
        name = canonicalize_name(requirement.name)
        if name == "python":
            versions &= requirement.specifier
        else:
            packages.add(name + str(requirement).removeprefix(requirement.name))

    this_one_fits = versions.contains(platform.python_version(), prereleases=True)
    if this_one_fits and not packages:
        return Path(sys.executable)

    wanted = str(Path(sys.executable).resolve()) if this_one_fits else str(versions)
    key = hashlib.sha256("\n".join([wanted, *sorted(packages)]).encode(errors="replace")).hexdigest()[:16]
    home = (cache_dir or default_cache_dir()).absolute() / "environments" / key
    if not _python_in(home).exists():
        try:
            _build(home, wanted if this_one_fits else _find_python(versions), sorted(packages))
        except OSError as error:
            message = f"Cannot build an environment in {home.parent}: {error.strerror}. Choose another --cache-dir."
            raise ScriptError(message, code="unmet_requirement") from None
    return _python_in(home)


def default_cache_dir() -> Path:
    return Path(os.environ.get("AGENT_REGISTRY_CACHE_DIR") or user_cache_path("agent-registry", appauthor=False))


def environ_without_secrets() -> dict[str, str]:
    """Return our environment without the registry's variables, which hold its tokens and its database's password."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AGENT_REGISTRY_")}


def _python_in(home: Path) -> Path:
    return home / "bin" / "python"


def _find_python(versions: SpecifierSet) -> str:
    try:
        return _uv("python", "find", "--no-project", "--system", str(versions))
    except ScriptError:
        raise ScriptError(
            f"The card requires python{versions}. This is Python {platform.python_version()}, and no other that is "
            f"installed fits. Install one, as with `uv python install '{versions}'`, or change `requires`.",
            code="unmet_requirement",
        ) from None


def _build(home: Path, python: str, packages: list[str]) -> None:
    """Build an environment in a temporary folder and rename it, so that no other run ever sees a partial one."""
    log.info("Building an environment for %s", ", ".join(packages) or python)
    home.parent.mkdir(parents=True, exist_ok=True)
    if home.exists() and not _python_in(home).exists():  # its interpreter was uninstalled
        shutil.rmtree(home, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=home.parent, prefix="building-") as scratch:
        draft = Path(scratch, home.name)
        _uv("venv", "--no-project", "--relocatable", "--python", python, str(draft))
        if packages:
            # Compiling a large library on its first import would count towards the script's timeout.
            _uv("pip", "install", "--compile-bytecode", "--python", str(_python_in(draft)), "--", *packages)
        try:
            draft.rename(home)
        except OSError:
            if not _python_in(home).exists():
                raise


def _uv(*arguments: str) -> str:
    try:
        return subprocess.run(
            [find_uv_bin(), "--no-python-downloads", "--color=never", *arguments],
            # Away from the current folder, whose project settings would shape an environment that others share.
            cwd="/",
            env=environ_without_secrets(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=BUILD_SECONDS,
            check=True,
        ).stdout.strip()
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.split())[-2000:]
    except subprocess.TimeoutExpired:
        cause = f"It took more than {BUILD_SECONDS} s."
    raise ScriptError(f"uv could not meet the card's `requires`. {cause}", code="unmet_requirement")
