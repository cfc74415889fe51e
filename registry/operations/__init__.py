"""What the registry can do, each thing once and with its permission check. Every interface calls these."""

from registry.directory.directory import Directory
from registry.directory.follower import Follower
from registry.domain.address_policy import AddressPolicy
from registry.domain.records import Clock
from registry.operations.access import Access
from registry.operations.agents import Agents
from registry.operations.audit import Audit
from registry.operations.browsing import Browsing
from registry.operations.leases import Leases
from registry.operations.resolving import Resolving
from registry.operations.search import Search
from registry.operations.tokens import Tokens
from registry.operations.transfer import Transfer
from registry.operations.upkeep import Upkeep
from registry.operations.verdicts import Verdicts
from registry.operations.watching import Watching
from registry.settings import Settings
from registry.store.database import Database
from registry.store.writer import Writer


class Operations:
    def __init__(self, settings: Settings, database: Database, writer: Writer, policy: AddressPolicy, clock: Clock):
        self.settings, self.database, self.clock = settings, database, clock
        self.directory = directory = Directory(settings.watch_backlog)
        self.follower = follower = Follower(database, directory, clock)

        self.access = access = Access(settings, directory, follower, clock)
        self.browsing = browsing = Browsing(database, directory, follower)
        self.verdicts = verdicts = Verdicts(database, writer, directory, follower, access)
        self.agents = Agents(settings, policy, writer, directory, browsing, verdicts, clock)
        self.leases = Leases(database, writer, directory, browsing, verdicts, access, clock)
        self.search = Search(settings, database, directory)
        self.resolving = Resolving(directory, self.search)
        self.watching = Watching(settings, directory, follower)
        self.tokens = Tokens(writer, directory, clock)
        self.audit = Audit(database)
        self.transfer = Transfer(settings, database, follower, clock)
        self.upkeep = Upkeep(settings, database, writer, directory, self.agents, self.leases, self.tokens, clock)

    async def close(self) -> None:
        await self.verdicts.close()
        await self.leases.close()
