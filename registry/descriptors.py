"""This process's limit of open files, against which every connection counts."""

import errno
import os
import resource


def for_requests() -> int:
    """How many connections callers may keep open. The rest are for checks and for the database."""
    limit = _limit()
    return limit - min(limit // 2, 2000)


def advice() -> str:
    return f"Raise the limit of {_limit():,} open files (ulimit -n, or systemd's LimitNOFILE)."


def shortage() -> str | None:
    """What is wrong, if no further file or socket can be opened."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            return f"The registry has no file descriptors left. {advice()}"
    return None


def _limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63  # Linux says -1 for no limit
