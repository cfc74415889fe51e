"""The commands that run a registry. The server's libraries load only once the flags are known to be right."""

from typing import Any

from registry.cli.options import command
from registry.cli.settings import CARD_LIMITS, in_sections, settings_options, to_settings
from registry.cli.terminal import say

_LOGS = {"log_level", "log_format"}
_CRAWLING = in_sections("Storage", "Crawler") - {"crawler", "log_retention", "watch_backlog", "forget_after"}


@command()
@settings_options()
def serve(**given: Any) -> None:
    """Run the API, the console and the crawler.

    With no flags it keeps its data in SQLite and makes an admin token, which the other commands on this machine find
    by themselves.

    \b
    Examples:
      agent-registry serve
      agent-registry serve --host 0.0.0.0 --allow-network 10.20.0.0/16
      agent-registry serve --database-url postgresql://registry@db/registry --workers 4
    """
    settings = to_settings(given)

    from registry.server.serve import serve

    serve(settings)


@command()
@settings_options(_CRAWLING | _LOGS | CARD_LIMITS | {"max_catalog_bytes", "max_agents_per_owner"})
def crawl(**given: Any) -> None:
    """Run a crawler alone.

    It works on the database of a `serve`, which may then run with --no-crawler.

    \b
    Examples:
      agent-registry crawl --database-url postgresql://registry@db/registry --allow-network 10.20.0.0/16
    """
    settings = to_settings(given)

    from registry.server.serve import crawl

    crawl(settings)


@command()
@settings_options({"data_dir", "database_url"} | _LOGS, section="Options")
def migrate(**given: Any) -> None:
    """Bring the database to this release's schema.

    `serve` and `crawl` do so as they start. This is for deployments that migrate as a step of its own.

    \b
    Examples:
      agent-registry migrate --database-url postgresql://registry@db/registry
    """
    settings = to_settings(given)

    from registry.server.serve import migrate

    say(f"{migrate(settings)} is up to date.")
