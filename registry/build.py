"""Which commit this code is from."""

import subprocess
from functools import cache
from pathlib import Path

STAMP = Path(__file__).with_name("commit.txt")  # hatch_build.py adds it to a package, and the Dockerfile to an image


@cache
def commit() -> str:
    """Return the commit's short hash, with `-dirty` if files had been changed, or `unknown` outside a checkout."""
    if STAMP.exists():
        return STAMP.read_text().strip()
    root = STAMP.parents[1]
    # With --git-dir, Git does not take the commit of some other repository that encloses this folder.
    command = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
