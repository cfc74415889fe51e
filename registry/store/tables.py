"""The tables. Where one stores a record of `domain/records.py`, it has a column for each of the record's fields."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

from registry.cards import Card
from registry.domain.alerts import Alert
from registry.domain.records import (
    ApprovalRecord,
    ApprovalRequirement,
    CredentialRecord,
    Degradation,
    Holder,
    Inheritance,
    KeptDrain,
    OldSecret,
    Record,
    TokenRecord,
    WebhookRecord,
)
from registry.domain.slots import Ticket
from registry.protocol.samples import SampleResult
from registry.protocol.schemas import CardChanges, Endpoint, Problem
from registry.protocol.webhooks import Delivery, WebhookEvent


class Packed(TypeDecorator[Any]):
    """A typed value, stored as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._decode = msgspec.json.Decoder(shape).decode

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._decode(value)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _agent_id(**options: Any) -> Column[str]:
    return Column("agent_id", Text, ForeignKey("agents.id", ondelete="CASCADE"), nullable=False, **options)


def _partial_index(*columns: str, where: str) -> Index:
    return Index(None, *columns, postgresql_where=text(where), sqlite_where=text(where))


# Text that is compared byte by byte, which makes its indexes quicker than a language's collation does.
_BYTEWISE = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_name)s_key",
        "ix": "%(table_name)s_%(column_0_name)s_idx",
    }
)

# One row. Every write locks it, so that revisions commit in order. With a sequence they could commit out of order, and
# a follower would skip one for good.
head = Table(
    "head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("revision", BigInteger),
    _required("nonce", Text),
    _required("crawled_at", Double),  # a crawler's last pulse
    _required("unreliable_at", Double),  # the last pulse that said that the verdicts may be outdated
)

# One row: the latest reading of `SteadyClock`, and the database's own time at that moment.
clock = Table(
    "clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("reading", Double),
    _required("stored_at", Double),
)

changes = Table(
    "changes",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    _required("nonce", Text),
    _required("previous_nonce", Text),
    _required("at", Moment),
    _required("actor", Text),
    _required("action", Text),
    _required("kind", Text),
    _required("subject", Text),
    Column("before", Text),
    Column("after", Text),
)

agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    _required("namespace", Text),
    _required("url", Text),
    _required("url_key", Text),
    _required("owner", Text),
    _required("registered_at", Moment),
    _required("kind", Text),
    _required("reach", Integer),
    _required("weight", Integer),
    _required("labels", Packed(dict[str, str])),
    _required("draining", Boolean),
    Column("drained_by", Text),
    _required("probe", Text),
    _required("pin_origin", Boolean),
    _required("check_seconds", Integer),
    _required("timeout_seconds", Integer),
    Column("managed_by", Text),
    Column("inherited", Packed(Inheritance)),
    Column("sent_card_digest", Text, index=True),
    _required("permanent", Boolean),
    _required("leases", Integer),
    Column("not_ready", Text),
    Column("degraded", Packed(Degradation)),
    _required("stale", Boolean),
    Column("lease_end", Text),
    Column("lease_ended_at", Double),
    Column("lapse_reason", Text),
    Column("source_id", Text, index=True),
    _required("hops", Integer),
    # The verdict
    _required("outcome", Text),
    Column("reason", Text),
    Column("card_digest", Text),
    Column("card_url", Text),
    _required("card_is_public", Boolean),
    _required("signature", Text),
    _required("endpoints", Packed(tuple[Endpoint, ...])),
    _required("guarded", Boolean),
    _required("problems", Packed(tuple[Problem, ...])),
    Column("annex", Packed(dict[str, Any])),  # every other field of the record: see `annex.py`
    # Derived, for admins who use SQL
    _required("status", Text),
    UniqueConstraint("url_key", name="agents_address_key"),  # SQLite cannot rename a constraint
)

checks = Table(
    "checks",
    metadata,
    _agent_id(primary_key=True),
    _required("host", Text),
    _required("due_at", Double),
    Column("claim", Text),
    _required("requested", BigInteger),
    _required("completed", BigInteger),
    Column("checked_at", Double),
    Column("card_source", Text),
    Column("etag", Text),
    _required("owner", Text),
    _required("lane", Integer),
    _required("wanted_until", Double),
    _required("cards_skipped", Integer),
    Column("answered_at", Double),
    Index(None, "lane", "owner", "due_at"),
)

sample_states = Table(
    "sample_states",
    metadata,
    Column("id", Text, primary_key=True),
    _agent_id(index=True),
    _required("owner", Text),
    _required("due_at", Double, index=True),
    _required("is_required", Boolean),
    Column("claim", Text),
    _required("failures", Integer),
    _required("fault", Text),
    _required("passed_at", Double),
    _required("prompted_at", Double),
    Column("card_version", Text),
    Column("result", Packed(SampleResult)),
)

crawl_gaps = Table(
    "crawl_gaps", metadata, Column("started_at", Double, primary_key=True), _required("ended_at", Double)
)

# `expires_at` has no index, so that Postgres can renew a lease in place.
leases = Table(
    "leases",
    metadata,
    Column("id", Text, primary_key=True),
    _agent_id(index=True),
    _required("seconds", Integer),
    _required("expires_at", Double),
    _required("lapsed", Boolean),
    Column("holder", Packed(Holder)),
    Column("not_ready", Text),
)

cards = Table(
    "cards",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("card", Packed(Card)),
    _required("problems", Packed(tuple[Problem, ...])),
    # Repeated from the card, so that a check need not load its skills.
    _required("interfaces", Packed(tuple[Endpoint, ...])),
    _required("published", LargeBinary),
    _required("parser_version", Integer),
)

# The three tables of skills describe each agent's current card.
skills = Table(
    "skills",
    metadata,
    _agent_id(index=True),
    _required("skill_id", Text),
    _required("name", Text),
    _required("description", Text),
)

skill_tags = Table("skill_tags", metadata, _agent_id(index=True), _required("skill_id", Text), _required("tag", Text))

skill_modes = Table(
    "skill_modes",
    metadata,
    _agent_id(index=True),
    _required("skill_id", Text),
    _required("direction", Text),
    _required("media_type", Text),
)

history = Table(
    "history",
    metadata,
    _agent_id(primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    _required("at", Moment),
    _required("status", Text),
    Column("reason", Text),
    Column("card_digest", Text),
    Column("version", Text),
    Column("changes", Packed(CardChanges)),
    Column("condition", Text),
    Index(None, "card_digest"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    _required("digest", Text, unique=True),
    _required("name", Text),
    _required("role", Text),
    _required("owner", Text),
    _required("namespaces", Packed(tuple[str, ...])),
    _required("read_namespaces", Packed(tuple[str, ...])),
    _required("created_at", Moment),
    Column("expires_at", Moment),
    _required("kind", Text),
    Column("parent_id", Text),
    _required("revoked", Boolean),
    _required("call_namespaces", Packed(tuple[str, ...])),
    _required("secret_number", Integer),
    _required("old_secrets", Packed(tuple[OldSecret, ...])),
    Column("last_used_at", Double),  # not a field of `TokenRecord`
)

# Secrets that every node shares. No reply or log shows them, and an export has them only encrypted.
secrets = Table("secrets", metadata, Column("name", Text, primary_key=True), _required("secret", LargeBinary))

credentials = Table(
    "credentials",
    metadata,
    Column("id", Text, primary_key=True),
    _required("owner", Text, index=True),
    _required("name", Text),
    _required("prefixes", Packed(tuple[str, ...])),
    _required("kinds", Packed(tuple[str, ...])),
    _required("query_names", Packed(tuple[str, ...])),
    _required("reach", Integer),
    _required("created_at", Moment),
    _required("updated_at", Moment),
    Column("expires_at", Moment),
    _required("digest", Text),
    _required("encrypted", LargeBinary),  # the secrets, which are not in `CredentialRecord`
)

drains = Table(
    "drains", metadata, Column("id", Text, primary_key=True), _required("owner", Text), _required("drained_by", Text)
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    _required("namespace", Text),
    _required("owner", Text),
    _required("skill", Text),
    _required("state", Text),
    _required("decided_by", Text),
    _required("decided_at", Moment),
)

# `agent_id` is no foreign key, since a hold outlasts its agent.
endpoint_holds = Table(
    "endpoint_holds",
    metadata,
    Column("id", Text, primary_key=True),
    _required("site", Text),
    _required("root", Text),
    _required("owner", Text, index=True),
    _required("holder", Text),
    _required("agent_id", Text),
    _required("url", Text),
    _required("binding", Text),
    Column("tenant", Text),
    Column("card_url", Text),
    _required("card_name", Text),
    _required("held_at", Double),
    Index(None, "site", "root"),
)

short_ids = Table(
    "short_ids",
    metadata,
    Column("id", Text, primary_key=True),
    _required("owner", Text),
    _required("context_id", Text),
    _required("given_at", Moment, index=True),
)

approval_requirements = Table("approval_requirements", metadata, Column("id", Text, primary_key=True))

vectors = Table(
    "vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("text_hash", Text, primary_key=True),
    _required("vector", LargeBinary),
)

# One caller's use of one skill of one agent. It outlives the agent, so that a skill's callers are still known.
# An `agent_id` that starts with `*` marks a caller's total for all the skill's replicas of one owner.
usage_series = Table(
    "usage_series",
    metadata,
    Column("id", Text, primary_key=True),
    _required("caller", Text),
    _required("namespace", Text),
    _required("skill_key", Text),
    _required("agent_id", Text),
    _required("agent_owner", Text),
    _required("skill", Text),
    _required("used_at", Double, index=True),
    _required("version", Text, server_default=""),
    *(Index(None, name, "id") for name in ("caller", "namespace", "skill_key", "agent_id", "agent_owner")),
)

# A series' counts for the `span` seconds from `start`: a minute, which is rolled up into an hour, and then a day.
usage_counts = Table(
    "usage_counts",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("span", Integer, primary_key=True),
    _required("resolves", BigInteger),
    _required("calls", BigInteger),
    _required("failures", BigInteger),
    _required("seconds", Double),
    _required("max_seconds", Double),
    *(
        _required(name, BigInteger, server_default="0")
        for name in ("not_delivered", "rejected", "abandoned", "attempts", "failed_attempts")
    ),
    Index(None, "span", "start"),
)

# A row for each attempt of a call, or one if it made none. Ids sort by time. The rows are built in store/calls.py.
call_log = Table(
    "call_log",
    metadata,
    Column("id", _BYTEWISE, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    _required("caller", _BYTEWISE),
    _required("namespace", _BYTEWISE),
    _required("skill_key", _BYTEWISE),
    _required("outcome", _BYTEWISE),
    _required("succeeded", Boolean),
    _required("source", _BYTEWISE),
    _required("request_id", _BYTEWISE),
    Column("trace_id", _BYTEWISE),
    Column("running_until", Double),
    Column("agent_id", _BYTEWISE),
    Column("agent_owner", _BYTEWISE),
    Column("version", _BYTEWISE),
    _required("is_decisive", Boolean),  # the caller got this row's outcome
    Column("failed_agent_id", _BYTEWISE),  # `agent_id`, if the attempt failed or was not delivered
    # Only in a call's first row
    Column("awaited_task_id", _BYTEWISE),
    Column("call", Text),  # a `LoggedCall`, as JSON
    Index(None, "caller", "succeeded", "id"),
    *(Index(None, name, "id") for name in ("namespace", "skill_key", "request_id", "agent_id", "agent_owner")),
    _partial_index("outcome", "id", where="outcome != 'succeeded'"),
    _partial_index("source", "id", where="source != 'gateway'"),
    _partial_index("trace_id", "id", where="trace_id IS NOT NULL"),
    _partial_index("failed_agent_id", "id", where="failed_agent_id IS NOT NULL"),
    _partial_index("awaited_task_id", where="awaited_task_id IS NOT NULL"),
)

evidence = Table(
    "evidence",
    metadata,
    Column("skill_key", Text, primary_key=True),
    Column("agent_id", Text, primary_key=True),
    Column("witness", Text, primary_key=True),
    Column("role", Text, primary_key=True),
    _required("recent", Text),
    _required("at", Double),
)

# An empty `agent_id` stands for all of the skill's replicas together.
recent_calls = Table(
    "recent_calls",
    metadata,
    Column("agent_id", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("skill_key", Text, primary_key=True),
    _required("recent", Text),
    _required("at", Double),
    _required("succeeded_at", Double),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    _required("owner", Text),
    _required("namespaces", Packed(tuple[str, ...])),
    _required("events", Packed(tuple[str, ...])),
    _required("format", Text),
    _required("console_url", Text),
    _required("created_at", Moment),
    _required("token_id", Text),
    _required("role", Text),
    Column("expires_at", Moment),
    _required("disabled", Boolean),
)

# What is secret about each webhook, and what changes with each delivery.
receivers = Table(
    "receivers",
    metadata,
    Column("id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
    _required("url", Text),
    _required("secret", Text),
    _required("dropped", BigInteger),
    _required("deliveries", Packed(list[Delivery])),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    _required("sequence", BigInteger),
    _required("type", Text),
    _required("event", Packed(WebhookEvent)),
    _required("queued_at", Double),
    _required("owner", Text),
    Index(None, "webhook_id", "sequence"),
)

alerts = Table("alerts", metadata, Column("id", Text, primary_key=True), _required("alert", Packed(Alert)))

# One row: the lease of the process that keeps the alerts and empties the outbox.
notifier = Table(
    "notifier",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("holder", Text),
    _required("held_until", Double),
    _required("sequence", BigInteger),
    _required("has_baseline", Boolean),
)

# A message that holds a slot of an agent with `max_tasks`. The row outlives the agent, until its node frees the slot.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    _required("owner", Text),
    _required("namespace", Text),
    _required("skill", Text),
    _required("agent_id", Text),
    _required("task_id", Text),
    _required("started_at", Double),
    Column("slot", Text),
    Column("node", Text),
    Index(None, "agent_id", "slot"),
)

# The order in which owners get an agent's next free slots. There is a row only while calls wait.
queues = Table(
    "queues", metadata, Column("agent_id", Text, primary_key=True), _required("tickets", Packed(list[Ticket]))
)

# Each process's lease on its rows of `tasks`, and on its tickets in `queues`.
nodes = Table("nodes", metadata, Column("id", Text, primary_key=True), _required("held_until", Double))

# One owner's last minute of calls to a skill with `calls_per_minute`.
quotas = Table(
    "quotas",
    metadata,
    Column("id", Text, primary_key=True),
    _required("calls", Packed(dict[int, int])),
    _required("expires_at", Double),
)


def _owners_rows(name: str, *rest: Column[Any] | Index) -> Table:
    """Make the table for a subclass of `Row` (`domain/tasks.py`), with its columns in the order of the fields."""
    first = Column("id", _BYTEWISE, primary_key=True), _required("owner", _BYTEWISE), _required("used_at", Double)
    return Table(name, metadata, *first, *rest)


conversations = _owners_rows(
    "conversations",
    _required("agent_id", Text),
    _required("task_store", Text),
    _required("moves", Integer),
    _required("has_failed", Boolean),
    Index(None, "owner"),
    _partial_index("used_at", where="moves > 0"),
)

idempotency_keys = _owners_rows(
    "idempotency_keys",
    _required("digest", Text),
    _required("holder", Text),
    _required("held_until", Double),
    _required("task_id", Text),
    _required("was_answered", Boolean),
    _required("context_moved", Text),
    Index(None, "owner"),
)

listed_tasks = _owners_rows(
    "listed_tasks",
    _required("scope", _BYTEWISE),
    _required("agent_id", Text),
    _required("task_id", Text),
    _required("context_id", Text),
    _required("context_key", _BYTEWISE, index=True),
    _required("state", Text),
    _required("status_at", Double),
    Index(None, "owner", "scope", "status_at", "id"),
)

push_targets = _owners_rows(
    "push_targets",
    _required("task_key", _BYTEWISE, index=True),
    _required("token_id", Text),
    _required("by_admin", Boolean),
    _required("config", LargeBinary),
    _required("is_encrypted", Boolean),
    _required("pushed", Text),
    _required("not_before", Double),
    Index(None, "owner"),
)

OWNERS_TABLES = (conversations, idempotency_keys, listed_tasks, push_targets)

# Where each type of record but the agent is stored.
RECORD_TABLES: dict[type[Record], Table] = {
    TokenRecord: tokens,
    KeptDrain: drains,
    ApprovalRecord: approvals,
    ApprovalRequirement: approval_requirements,
    WebhookRecord: webhooks,
    CredentialRecord: credentials,
}
