"""This process's limit of open files, against which every connection counts."""

import errno
import os
import resource


def for_requests() -> int:
    """Return how many connections callers may keep open. The other descriptors are for checks and the database."""
    limit = _limit()
    return limit - min(limit // 2, 2000)


def advice() -> str:
    return f"Raise the limit of {_limit():,} open files (ulimit -n, or systemd's LimitNOFILE)."


def shortage() -> str | None:
    """Return an error message if the process can open no more files or sockets, or None if it can."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            return f"The registry has no file descriptors left. {advice()}"
    return None


def _limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63  # Linux says -1 for no limit
