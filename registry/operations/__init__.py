"""Everything that the registry can do, written once and with its permission check. `web/` may call nothing else."""

from registry.call_log.writer import CallLog
from registry.capacity.slots import Slots
from registry.credentials.vault import Vault
from registry.directory.follower import Follower
from registry.directory.held_addresses import HeldAddresses
from registry.directory.listing import Listing
from registry.domain.records import Clock
from registry.operations.access import Access
from registry.operations.agents import Agents
from registry.operations.approvals import Approvals
from registry.operations.audit import Audit
from registry.operations.browsing import Browsing
from registry.operations.callers import Callers
from registry.operations.calls import Calls
from registry.operations.cards import Cards
from registry.operations.contests import Contests
from registry.operations.credentials import Credentials
from registry.operations.fleet import Fleet
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.gateway import Gateway
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.watched import TaskReader
from registry.operations.health import Health
from registry.operations.leases import Leases
from registry.operations.named_leases import NamedLeases
from registry.operations.owners import Owners
from registry.operations.resolving import Resolving
from registry.operations.search import Search
from registry.operations.token_uses import TokenUses
from registry.operations.tokens import Tokens
from registry.operations.tools.calls import ToolCalls
from registry.operations.tools.checker import SchemaChecker
from registry.operations.tools.offers import Offers
from registry.operations.transfer import Transfer
from registry.operations.upkeep import Upkeep
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.operations.watching import Watching
from registry.operations.webhooks import Webhooks
from registry.outbound.client import OutboundClient
from registry.store.database import Database
from registry.store.writer import Writer


class Operations:
    """All the operations. This object exposes neither the store nor the directory, so `web/` cannot bypass a check."""

    def __init__(
        self,
        database: Database,
        writer: Writer,
        follower: Follower,
        outbound: OutboundClient,
        vault: Vault,
        call_log: CallLog,
        slots: Slots,
        clock: Clock,
    ):
        settings, directory = database.settings, follower.directory
        self.settings, self.clock = settings, clock
        listing = Listing(directory)

        self.health = Health(database, follower)
        self.access = access = Access(settings, follower, clock)
        self.browsing = browsing = Browsing(database, follower, listing)
        self.fleet = Fleet(listing)
        self.cards = cards = Cards(settings)
        self.verdicts = verdicts = Verdicts(database, writer, follower, access)
        self.credentials = credentials = Credentials(database, writer, follower, vault, outbound.policy, clock)
        self.agents = agents = Agents(
            settings, outbound.policy, writer, directory, browsing, cards, credentials, verdicts, clock
        )
        self.leases = leases = Leases(database, writer, directory, browsing, verdicts, access, clock)
        self.named_leases = NamedLeases(settings, follower, access, agents, leases)
        self.search = Search(settings, database, directory)
        self.usage = Usage(database, writer, directory, browsing, clock)
        self.calls = Calls(database, call_log, browsing, self.usage, clock)
        self.callers = Callers(directory, browsing, self.usage)
        self.resolving = Resolving(directory, self.search, self.usage.meter)
        keys = GatewayKeys(database, clock)
        channels = Channels(outbound, directory, keys, HeldAddresses(database, outbound.policy), vault, database.clock)
        capacity = Capacity(database, slots, directory, TaskReader(directory, channels, call_log, database.clock))
        self.gateway = Gateway(
            channels, directory, access, self.resolving, verdicts, self.usage, self.calls, capacity, database
        )
        self.offers = Offers(listing, self.resolving.replicas)
        self.tool_calls, self.schema_checker = ToolCalls(self.gateway), SchemaChecker()
        self.watching = Watching(settings, follower, access)
        self.tokens = tokens = Tokens(writer, follower, TokenUses(database, follower, access), clock)
        self.owners = Owners(
            database, writer, follower, tokens, [call_log.flush, self.usage.flush, self.gateway.tasks.flush]
        )
        self.approvals = Approvals(database, writer, follower, clock)
        self.webhooks = Webhooks(database, writer, follower, outbound, access, self.usage, clock)
        self.contests = Contests(database, writer, directory, browsing, verdicts)
        self.audit = Audit(database, directory)
        self.transfer = Transfer(database, follower, vault, self.gateway, clock)
        self.upkeep = Upkeep(settings, database, writer, listing, agents, leases, tokens)

    def begin_shutdown(self) -> None:
        self.access.end_open_requests()
        self.gateway.capacity.slots.refuse_waiting()

    async def close(self) -> None:
        await self.tool_calls.close()
        await self.schema_checker.close()
        await self.gateway.tasks.close()
        await self.gateway.capacity.close()
        await self.webhooks.notifier.close()
        await self.usage.close()
        await self.tokens.uses.close()
        await self.verdicts.close()
        await self.leases.close()
