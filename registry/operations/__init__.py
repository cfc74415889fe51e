"""What the registry can do, each thing once and with its permission check. Every interface calls these."""

from registry.catalog.catalog import Catalog
from registry.catalog.follower import Follower
from registry.operations.access import Access
from registry.operations.agents import Agents
from registry.operations.audit import Audit
from registry.operations.directory import Directory
from registry.operations.leases import Leases
from registry.operations.resolving import Resolving
from registry.operations.search import Search
from registry.operations.tokens import Tokens
from registry.operations.transfer import Transfer
from registry.operations.upkeep import Upkeep
from registry.operations.verdicts import Verdicts
from registry.operations.watching import Watching
from registry.policy import AddressPolicy
from registry.records import Clock
from registry.settings import Settings
from registry.store.database import Database
from registry.store.ledger import Ledger


class Operations:
    def __init__(self, settings: Settings, database: Database, ledger: Ledger, policy: AddressPolicy, clock: Clock):
        self.settings, self.database, self.clock = settings, database, clock
        self.catalog = catalog = Catalog(settings.watch_backlog)
        self.follower = follower = Follower(database, catalog, clock)

        self.access = access = Access(settings, catalog, follower, clock)
        self.directory = directory = Directory(database, catalog, follower)
        self.verdicts = verdicts = Verdicts(database, ledger, catalog, follower, access)
        self.agents = Agents(settings, policy, ledger, catalog, directory, verdicts, clock)
        self.leases = Leases(database, ledger, catalog, directory, verdicts, access, clock)
        self.search = Search(settings, database, catalog)
        self.resolving = Resolving(catalog, self.search)
        self.watching = Watching(settings, catalog, follower)
        self.tokens = Tokens(ledger, catalog, clock)
        self.audit = Audit(database)
        self.transfer = Transfer(settings, database, follower, clock)
        self.upkeep = Upkeep(settings, database, ledger, catalog, self.agents, self.leases, self.tokens, clock)

    async def close(self) -> None:
        await self.verdicts.close()
        await self.leases.close()
