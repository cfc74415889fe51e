"""General proxies, each in front of some ports on loopback. `options` are further lines of its configuration."""

from collections.abc import Sequence
from pathlib import Path

from tests.support.processes import HttpProcess, free_port
from tests.support.programs import program


def haproxy(folder: Path, upstreams: Sequence[int], options: str = "") -> HttpProcess:
    port = free_port()
    servers = "\n".join(f"server replica{upstream} 127.0.0.1:{upstream}" for upstream in upstreams)
    config = f"""
        global
            maxconn 1000
            max-spread-checks 1
        defaults
            mode http
            timeout connect 5s
            timeout client 60s
            timeout server 60s
        listen agents
            bind 127.0.0.1:{port}
            monitor-uri /ready
            {options}
            {servers}
    """
    (path := folder / f"haproxy-{port}.cfg").write_text(config.rstrip() + "\n")
    return HttpProcess([program("haproxy"), "-db", "-f", path], port=port, ready_path="/ready")


def caddy(folder: Path, upstreams: Sequence[int], options: str = "") -> HttpProcess:
    port = free_port()
    config = f"""
        {{
            admin off
            persist_config off
        }}
        http://127.0.0.1:{port} {{
            bind 127.0.0.1
            respond /ready 200
            reverse_proxy {" ".join(f"127.0.0.1:{upstream}" for upstream in upstreams)} {{
                {options}
            }}
        }}
    """
    (path := folder / f"Caddyfile-{port}").write_text(config)
    command = [program("caddy"), "run", "--adapter", "caddyfile", "--config", path]
    return HttpProcess(command, port=port, ready_path="/ready", env={"XDG_DATA_HOME": str(folder)})
