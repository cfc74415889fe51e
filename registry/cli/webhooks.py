"""The command `webhook`."""

import sys
from collections.abc import Sequence
from typing import get_args

import click

from registry.cli.connection import collect, connect
from registry.cli.options import NamespaceName, command, json_option, option, registry_options
from registry.cli.tables import print_fields, print_table
from registry.cli.terminal import moment, output, remark, say
from registry.client.api import RegistryApi
from registry.protocol.errors import InvalidRequest, NotFound
from registry.protocol.schemas import Page
from registry.protocol.webhooks import EventType, NewWebhook, Webhook, WebhookFormat, WebhookRequest

_which = click.argument("which", metavar="ID_OR_NAME")


@command(parent="webhook")
@click.argument("target", metavar="URL")
@option("--name", scoped=True, help="What lists call it, since they never show its URL.")
@option(
    "--event",
    "events",
    scoped=True,
    multiple=True,
    type=click.Choice(get_args(EventType)),
    metavar="TYPE",
    help=f"One of {', '.join(get_args(EventType))}. Repeats. Unset, all.",
)
@option(
    "--namespace",
    scoped=True,
    type=NamespaceName(or_all=True),
    metavar="NAME",
    help="The one to hear of. Unset, all that your token writes to.",
)
@option(
    "--format",
    scoped=True,
    type=click.Choice(get_args(WebhookFormat)),
    default="json",
    help="One signed event in each request, or chat messages.",
)
@json_option()
@registry_options
def create(
    target: str, name: str | None, events: Sequence[EventType], namespace: str | None, format: WebhookFormat
) -> None:
    """Make a webhook, and print its secret once.

    With - as the URL, it is read from standard input, and so stays out of the shell's history.

    \b
    Examples:
      agent-registry webhook create https://example.com/hooks/agents --name pager --event skill.unavailable
      agent-registry webhook create - --name on-call --format slack < slack-url.txt
    """
    url = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if target == "-" else target
    output(connect().create_webhook(WebhookRequest(url, list(events) or None, namespace, format, name)), _print_secret)


def _print_secret(made: NewWebhook) -> None:
    if made.expires_at:
        remark(f"Warning: it pauses when your token expires, at {moment(made.expires_at)}.")
    remark(f"Made the webhook {made.id}. Try it with `agent-registry webhook test {made.id}`.")
    remark("The secret of its signatures is shown only now:")
    say(made.secret)


@command("list", parent="webhook")
@json_option()
@registry_options
def list_() -> None:
    """List webhooks, without their URLs and secrets.

    \b
    Examples:
      agent-registry webhook list
    """
    output(collect(connect().webhooks), _print_webhooks)


def _print_webhooks(page: Page[Webhook]) -> None:
    rows = [
        {
            "ID": hook.id,
            "NAME": hook.name,
            "OWNER": hook.owner,
            "NAMESPACES": ", ".join(hook.namespaces),
            "FORMAT": hook.format,
            "STATE": hook.state,
            "WAITING": str(hook.undelivered),
            "LAST ATTEMPT": moment(hook.deliveries[0].at) if hook.deliveries else "never",
            "WHY": hook.reason,
        }
        for hook in page.items
    ]
    print_table(rows, cut=("NAME", "OWNER", "NAMESPACES"), note="WHY")
    if not page.items:
        remark("No webhooks yet. Make one: agent-registry webhook create URL")


@command(parent="webhook")
@_which
@json_option()
@registry_options
def show(which: str) -> None:
    """Show a webhook, with its last deliveries.

    \b
    Examples:
      agent-registry webhook show on-call
    """
    output(_find(connect(), which), _print_webhook)


def _print_webhook(hook: Webhook) -> None:
    print_fields(
        {
            "Id": hook.id,
            "Name": hook.name,
            "Owner": hook.owner,
            "Namespaces": ", ".join(hook.namespaces),
            "Events": ", ".join(hook.events) or "all",
            "Format": hook.format,
            "State": hook.state,
            "Why": hook.reason,
            "Token expires": moment(hook.expires_at) if hook.expires_at else None,
            "Undelivered": f"{hook.undelivered:,} waiting, {hook.dropped:,} given up",
        }
    )
    if hook.deliveries:
        say("")
        print_table(
            [
                {
                    "AT": moment(delivery.at),
                    "TYPE": delivery.type,
                    "EVENTS": delivery.events,
                    "RESULT": delivery.error or "delivered",
                }
                for delivery in hook.deliveries
            ]
        )


@command(parent="webhook")
@_which
@json_option()
@registry_options
def test(which: str) -> None:
    """Send a test event. The exit code is 1 if it is not delivered.

    \b
    Examples:
      agent-registry webhook test on-call
    """
    api = connect()
    delivery = api.test_webhook(_find(api, which).id)
    output(delivery, lambda it: say(it.error or f"Delivered: the receiver answered {it.status}."))
    if not delivery.delivered:
        sys.exit(1)


@command(parent="webhook")
@_which
@json_option()
@registry_options
def resume(which: str) -> None:
    """Resume a webhook, or move it to your token.

    Do this with a new token before you revoke the one that made the webhook. Its secret stays.

    \b
    Examples:
      agent-registry webhook resume on-call
    """
    api = connect()
    output(api.resume_webhook(_find(api, which).id), lambda it: say(f"Resumed {it.id} on your token"))


@command(parent="webhook")
@_which
@json_option()
@registry_options
def remove(which: str) -> None:
    """Remove a webhook, and its undelivered events.

    \b
    Examples:
      agent-registry webhook remove on-call
    """
    api = connect()
    found = _find(api, which)
    api.remove_webhook(found.id)
    output(found, lambda it: say(f"Removed {it.id}"))


def _find(api: RegistryApi, which: str) -> Webhook:
    listed = collect(api.webhooks).items
    found = [it for it in listed if it.id == which] or [it for it in listed if it.name == which]
    if not found:
        # What was typed is not repeated: it may be the secret or the URL.
        detail = "No webhook has that id or name. `agent-registry webhook list` shows them."
        raise NotFound(detail, code="unknown_webhook")
    if len(found) > 1:
        candidates = ", ".join(f"{it.id} (of {it.owner})" for it in found)
        raise InvalidRequest(f"{len(found)} webhooks are named {which!r}: {candidates}. Name one by its id.")
    return found[0]


webhook = click.Group(
    "webhook", [create, list_, show, test, resume, remove], help="Make, list, test and remove webhooks."
)
