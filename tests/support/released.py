"""The source of the released version, from the repository's history."""

import io
import subprocess
import tarfile
from functools import cache
from pathlib import Path

from tests.support.programs import CACHE, ROOT, exclusive

RELEASED = "5ca4ee7"  # 0.1.0


@cache
def released_source() -> Path:
    """Python that starts in this folder imports the released `registry`, with the project's own libraries."""
    folder = CACHE / f"released-{RELEASED}"
    with exclusive(CACHE / "released.lock"):
        if not (folder / "unpacked").exists():
            archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
            if archive.returncode:
                raise RuntimeError(f"The tests need the commit {RELEASED}. Run `git fetch --unshallow`.")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder, filter="data")
            (folder / "unpacked").touch()
    return folder
