"""Finding agents from a question in words."""

from registry.callers import Caller
from registry.catalog.catalog import Catalog
from registry.catalog.filters import Filters
from registry.errors import RegistryUnavailable
from registry.schemas import Resolution, SearchPage
from registry.settings import Settings
from registry.store.database import Database


class Search:
    def __init__(self, settings: Settings, database: Database, catalog: Catalog) -> None:
        pass

    async def run(self) -> None:
        pass

    async def search(
        self,
        caller: Caller,
        q: str,
        filters: Filters,
        *,
        status: str = "live",
        limit: int = 10,
        cursor: str | None = None,
    ) -> SearchPage:
        raise RegistryUnavailable("Search is not built yet.")

    async def resolve(self, caller: Caller, q: str, filters: Filters, *, limit: int = 10) -> Resolution:
        raise RegistryUnavailable("Search is not built yet.")

    async def suggest(self, caller: Caller, skill: str, filters: Filters) -> list[str]:
        return []
