"""nginx on loopback, with its default buffering."""

import grp
import os
import pwd
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.processes import Process, free_port
from tests.support.programs import program


class Nginx(Process):
    """`server` and `http` are directives for those two blocks."""

    def __init__(self, server: str, http: str = "", *, port: int | None = None) -> None:
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._home = tempfile.TemporaryDirectory(prefix="nginx-")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = Path(self._home.name) / "nginx.conf"
        # Run by root, nginx looks up a default group, and conda-forge's build names one that Debian lacks.
        user = f"{pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name}"
        config.write_text(
            f"user {user}; daemon off; master_process off; pid nginx.pid; events {{}}"
            f"http {{ access_log off; {folders} {http} server {{ listen 127.0.0.1:{self.port}; {server} }} }}"
        )
        super().__init__([program("nginx"), "-e", "stderr", "-p", self._home.name, "-c", config])

    def is_ready(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def close(self) -> None:
        super().close()
        self._home.cleanup()
