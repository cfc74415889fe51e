"""Detects that this process is out of file descriptors, which must never be mistaken for an agent's fault."""

import errno
import socket
from contextlib import ExitStack

from registry import descriptors
from registry.protocol.errors import RegistryUnavailable

_SPARE = 8


class OutOfDescriptors(RegistryUnavailable):
    def __init__(self) -> None:
        super().__init__(f"The registry has no file descriptors left. {descriptors.advice()}", retry_after=1)


def raise_if_out_of_descriptors(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        raise OutOfDescriptors from error


def require_spare_descriptors() -> None:
    """Raise `OutOfDescriptors` if few are left. Call this after a failure, as DNS and gRPC errors do not reveal it."""
    try:
        with ExitStack() as sockets:
            for _ in range(_SPARE):
                sockets.enter_context(socket.socket())
    except OSError as error:
        raise_if_out_of_descriptors(error)
