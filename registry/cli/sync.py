"""The command `sync kubernetes`: keep a cluster's agents registered."""

import signal
import time
from contextlib import closing, suppress
from typing import Any

import click

from registry.cli.apply import step_as_json
from registry.cli.connection import connect
from registry.cli.options import NamespaceName, command, home_option, json_option, option, registry_options
from registry.cli.terminal import output, remark, say
from registry.sync.settings import read_name

_SECTION = "Kubernetes"
_DONE = {"add": "added", "update": "updated", "replace": "replaced", "remove": "removed"}


def _cluster_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return None if name is None else read_name(name)
    except ValueError as error:
        raise click.BadParameter(f"it {error}") from None


@command(parent="sync")
@option(
    "--kube-namespace",
    "kube_namespaces",
    section=_SECTION,
    multiple=True,
    type=NamespaceName(),
    metavar="NAME",
    help="Kubernetes namespace to watch. Repeats. Unset, the pod's own, or the context's.",
)
@option(
    "--selector",
    "-l",
    section=_SECTION,
    metavar="LABELS",
    help="Take the Services with these labels, such as tier=agent, even with no appProtocol.",
)
@option(
    "--kubeconfig",
    section=_SECTION,
    metavar="FILE",
    help="Unset, that of KUBECONFIG; else the pod's own account; else ~/.kube/config.",
)
@option("--context", section=_SECTION, scoped=True, metavar="NAME", help="The kubeconfig's context to use.")
@option(
    "--name",
    section=_SECTION,
    scoped=True,
    metavar="NAME",
    callback=_cluster_name,
    help="Marks the agents as this cluster's. Unset, a hash of its URL, its certificate authority and --selector.",
)
@json_option("Print a line of JSON for each change.")
@registry_options
@home_option
def kubernetes(
    kube_namespaces: tuple[str, ...], kubeconfig: str | None, context: str | None, name: str | None, **settings: Any
) -> None:
    """Keep the pods of a cluster's A2A Services registered.

    It takes each port whose appProtocol is `a2a` or ends in `/a2a`, and runs until Ctrl-C or SIGTERM. When it ends,
    the agents stay. Whoever can make a Service in a watched namespace can register agents with this command's token.

    \b
    Examples:
      agent-registry sync kubernetes
      agent-registry sync kubernetes --name eu-west --kube-namespace billing --selector tier=agent
    """
    # The Kubernetes client is slow to load, and `agent-registry --help` loads this module.
    from registry.sync.cluster import open_cluster
    from registry.sync.controller import Controller

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            api, cluster = connect(), open_cluster(kubeconfig, context)
            name = name or cluster.default_name(settings["selector"])
            watched = sorted(set(kube_namespaces or [cluster.namespace]))
            remark(f"Watching {', '.join(watched)} at {cluster.api.configuration.host}, with --name {name}.")
            with closing(Controller(api, cluster, name=name, kube_namespaces=watched, **settings)) as controller:
                for result in controller.run():
                    if isinstance(result, str):
                        remark(f"{time.strftime('%H:%M:%S')}  {result}")
                    else:
                        output(step_as_json(result), _print_change, streaming=True)
    finally:
        signal.signal(signal.SIGTERM, before)


def _print_change(change: dict[str, Any]) -> None:
    readiness = change["settings"].get("not_ready")
    why = f": {readiness[1] or 'Its pod is ready.'}" if readiness else ""
    say(f"{time.strftime('%H:%M:%S')}  {_DONE[change['action']]} {change['url']}{why}")


@click.group(commands=[kubernetes])
def sync() -> None:
    """Keep the agents of a Kubernetes cluster registered.

    \b
    Examples:
      agent-registry sync kubernetes
    """
