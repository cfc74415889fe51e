"""How a command reaches a running registry."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec.structs import replace

from registry.cli.terminal import progress, remark
from registry.client.api import RegistryApi
from registry.local import default_data_dir, find_local, local_token_for
from registry.protocol.calls import CallPage
from registry.protocol.errors import ConfigurationError
from registry.protocol.schemas import Page

if TYPE_CHECKING:
    from registry import DiscoveryClient

P = TypeVar("P", bound=Page[Any] | CallPage)

_PAGE = 500


def address() -> tuple[str | None, str | None]:
    """Return the URL and the token that the flags give.

    If either is None, the client looks in the default data folder.
    """
    meta = click.get_current_context().meta
    url, token, data_dir = (meta.get(f"registry.{name}") for name in ("url", "token", "data_dir"))
    if not data_dir or data_dir == default_data_dir():
        return url, token
    if local := find_local(data_dir):
        return url or local.url, token or local_token_for(url or local.url, data_dir)
    if not url:
        advice = f"Start one with `agent-registry serve --data-dir {data_dir}`, or give --url."
        raise ConfigurationError(f"No registry has served from {data_dir}. {advice}")
    return url, token


def connect(timeout: float = 30.0) -> RegistryApi:
    """Return a client of the registry's API, which stays open until the command ends."""
    url, token = address()
    return click.get_current_context().with_resource(RegistryApi(url, token=token, timeout=timeout))


@contextmanager
def discover(*, log_level: int = logging.CRITICAL, **options: Any) -> Iterator["DiscoveryClient"]:
    """Yield the client that holds leases, follows streams and calls agents. It is slower to load than `connect`."""
    from registry import DiscoveryClient

    # With no handler, the libraries' warnings would reach the terminal unescaped, and with tracebacks.
    log, handler = logging.getLogger("registry.client"), _Remarks()
    handler.addFilter(logging.Filter(log.name))
    level = log.level
    log.setLevel(log_level)
    logging.root.addHandler(handler)
    try:
        with DiscoveryClient(*address(), **options) as discovery:
            yield discovery
    finally:
        logging.root.removeHandler(handler)
        log.setLevel(level)


class _Remarks(logging.Handler):
    """Prints log messages as remarks, and skips one that repeats the last."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last:
            self._last = message
            remark(message)


def collect(fetch: Callable[..., P], limit: int | None = None, **parameters: Any) -> P:
    """Fetch a list's pages and return them as one, with up to `limit` items."""
    items: list[Any] = []
    cursor = None
    with progress("Reading") as report:
        while True:
            page = fetch(limit=min(_PAGE, limit - len(items)) if limit else _PAGE, cursor=cursor, **parameters)
            items += page.items
            if not (cursor := page.next_cursor) or len(items) == limit:
                return replace(page, items=items)
            report(f"Reading {len(items):,}" + (f" of {page.total:,}" if isinstance(page, Page) else ""))


def remark_on_rest(page: Page[Any]) -> None:
    if page.next_cursor:
        remark(f"These are {len(page.items):,} of {page.total:,}. Raise --limit for more.")
