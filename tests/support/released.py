"""The source of each released version, from the repository's history."""

import io
import subprocess
import tarfile
from functools import cache
from pathlib import Path

from tests.support.programs import CACHE, ROOT, exclusive

RELEASES = {"0.1.0": "5ca4ee7", "0.2.0": "4a85ff9"}


@cache
def released_source(version: str = "0.1.0") -> Path:
    """Python that starts in this folder imports the released `registry`, with the project's own libraries."""
    commit = RELEASES[version]
    folder = CACHE / f"released-{commit}"
    with exclusive(CACHE / "released.lock"):
        if not (folder / "unpacked").exists():
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
            if archive.returncode:
                raise RuntimeError(f"The tests need the commit {commit}. Run `git fetch --unshallow`.")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder, filter="data")
            (folder / "unpacked").touch()
    return folder
