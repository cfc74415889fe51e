"""Every setting, declared once. The flags, the variables and the reference page all come from here."""

import re
from dataclasses import dataclass, field, fields
from ipaddress import ip_network
from pathlib import Path
from typing import Any, Literal, cast
from urllib.parse import urlsplit

import msgspec

from registry.local import DEFAULT_PORT, default_data_dir
from registry.protocol.errors import ConfigurationError
from registry.protocol.schemas import NamespaceOrAll

MIB = 1024 * 1024
_DOMAIN = r"([\w-]+\.)*(?!\d)[\w-]+\.?"  # the last label cannot start with a digit, or an IP address would match
_SHORTEST_KEY = 32
DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_ENTAILMENT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


def setting(default: Any, help: str, *, minimum: float | None = None) -> Any:
    return field(default=default, metadata={"help": help, "minimum": minimum})


def key_setting(help: str) -> Any:
    """Declare an encryption key. It has a variable but no flag, since other users can read a process's flags."""
    return field(default=None, repr=False, metadata={"help": f"{help} Only as a variable.", "is_key": True})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The server's settings.

    A field such as `probe_timeout` is the flag `--probe-timeout` and the variable `AGENT_REGISTRY_PROBE_TIMEOUT`.
    """

    # Serving
    host: str = setting("127.0.0.1", "Address to listen on.")
    port: int = setting(DEFAULT_PORT, "Port to listen on.", minimum=0)
    workers: int = setting(1, "Processes that share the port.", minimum=1)
    public_url: str | None = setting(None, "URL at which users reach the registry, with any path prefix of a proxy.")
    trusted_proxy: tuple[str, ...] = setting(("127.0.0.1",), "Proxy whose X-Forwarded-* headers are trusted. Repeats.")
    cors_origin: tuple[str, ...] = setting((), "Origin whose pages may call the API. Repeats.")
    log_level: Literal["debug", "info", "warning", "error"] = setting("info", "Least severe level that is logged.")
    log_format: Literal["auto", "json", "text"] = setting("auto", "`auto` is text on a terminal, else JSON.")

    # Storage
    data_dir: Path = field(
        default_factory=default_data_dir, metadata={"help": "Folder for the admin token and the SQLite database."}
    )
    database_url: str | None = setting(None, "A postgresql:// or sqlite:/// URL. Unset, SQLite in the data folder.")
    secret_key: str | None = key_setting("Key that encrypts credentials. Unset, SQLite generates one.")
    fallback_secret_key: str | None = key_setting("A second key that only decrypts, for rotating the key.")
    log_retention: int = setting(100_000, "Changes kept for the audit trail, and for nodes to catch up.", minimum=1)
    watch_backlog: int = setting(10_000, "Changes that a watch stream may miss and still resume.", minimum=1)
    history_cards: int = setting(20, "Card versions kept in each agent's history.", minimum=1)
    history_statuses: int = setting(100, "Status changes kept in each agent's history.", minimum=1)
    forget_after: float = setting(86_400.0, "Seconds until an agent whose last lease ended is deleted.", minimum=0)
    usage_days: int = setting(30, "Days for which usage is kept.", minimum=1)
    call_log_days: int = setting(7, "Days for which calls are kept in the call log.", minimum=1)
    task_days: int = setting(7, "Days for which idle conversations, listed tasks and pushes are kept.", minimum=1)

    # Access
    admin_token: str | None = setting(None, "Admin token, in place of the generated one.")
    public_reads: bool = setting(False, "Let anyone read the `default` namespace.")
    require_approval: tuple[str, ...] = setting(
        (), "Namespace whose skills need an admin's approval. Repeats; * is all."
    )
    oidc_issuer: str | None = setting(None, "OpenID Connect issuer whose JWTs are accepted as tokens.")
    oidc_audience: tuple[str, ...] = setting((), "Audience that those JWTs must name. Repeats; any one will do.")
    oidc_scope: tuple[str, ...] = setting((), "Scope that MCP hosts are told to ask the issuer for. Repeats.")
    oidc_jwks_url: str | None = setting(None, "The issuer's keys. Unset, its discovery document names them.")
    oidc_owner_claim: str = setting("sub", "Claim that names the owner.")
    oidc_role_claim: str = setting("role", "Claim that holds the role or groups. Dots reach into objects.")
    oidc_role_map: tuple[str, ...] = setting((), "VALUE=ROLE: the role that a value of that claim gives. Repeats.")
    oidc_namespaces_claim: str = setting("namespaces", "Claim that lists the namespaces to write and read.")
    oidc_read_namespaces_claim: str = setting("read_namespaces", "Claim that lists further namespaces to read.")
    oidc_call_namespaces_claim: str = setting("call_namespaces", "Claim that lists the namespaces to call.")

    # Gateway
    gateway: bool = setting(True, "Relay calls to agents, at /call/.")
    call_timeout: float = setting(600.0, "Seconds that an agent may stay silent in a relayed call.", minimum=0.05)
    tool_wait: float = setting(20.0, "Seconds that an MCP tool waits for a task, before it gives a handle.", minimum=0)
    max_wait: float = setting(30.0, "Seconds that a call may wait for a full agent, before it gets 429.", minimum=0)
    call_grace: float = setting(20.0, "Seconds that relayed calls get to finish when the process stops.", minimum=0)
    allow_push_to: tuple[str, ...] = setting((), "Private origin that may receive push notifications. Repeats.")

    # Crawler
    crawler: bool = setting(True, "Check agents in this process.")
    allow_network: tuple[str, ...] = setting((), "Private range, as CIDR, that the crawler may reach. Repeats.")
    deny_network: tuple[str, ...] = setting((), "Range, as CIDR, that the crawler never reaches. Repeats; deny wins.")
    check_interval: float = setting(8.0, "Seconds between checks of an agent.", minimum=0.05)
    check_rate: float = setting(130.0, "Most routine checks that a crawler starts in a second.", minimum=1)
    checks_per_host: int = setting(64, "Checks that a crawler runs at once against one host and port.", minimum=1)
    probe_timeout: float = setting(3.0, "Seconds that one probe may take.", minimum=0.05)
    fetch_timeout: float = setting(5.0, "Seconds that fetching one card or key set may take.", minimum=0.05)
    ca_file: Path | None = setting(None, "PEM file of further certificate authorities to trust.")
    outbound_proxy: str | None = setting(None, "HTTP proxy for all outbound requests. Proxy variables are ignored.")
    no_proxy: tuple[str, ...] = setting((), "Domain, or range as CIDR, that is reached without the proxy. Repeats.")
    proxy_resolves: tuple[str, ...] = setting(
        (), "HOST:PORT that the proxy resolves. The address policy cannot check it. Repeats."
    )
    trusted_key_origin: tuple[str, ...] = setting((), "Origin whose keys may sign any agent's card. Repeats.")

    # Alerts
    alert_grace: float = setting(
        30.0, "Seconds that a deploy may leave a skill with no agent before an alert is sent.", minimum=0
    )

    # Search
    model: str = setting(
        DEFAULT_MODEL, "Embedding model: a name on the Hugging Face hub, a folder, or `none` for lexical search."
    )
    english_model: str | None = setting(
        None, "A second model for English, or `none`. Unset, all-MiniLM-L6-v2 if --model is the default, else none."
    )
    entailment_model: str = setting(
        DEFAULT_ENTAILMENT_MODEL, "Model that confirms a skill before `resolve?q=` hands it out, or `none`."
    )

    # Limits
    max_card_bytes: int = setting(MIB, "Size of a card, after decompression.", minimum=1)
    max_catalog_bytes: int = setting(32 * MIB, "Size of an ARD catalog that is followed.", minimum=1)
    max_request_bytes: int = setting(MIB, "Size of a request's body.", minimum=1)
    max_import_bytes: int = setting(16_384 * MIB, "Size of a file that is imported.", minimum=1)
    max_skills: int = setting(1000, "Skills in a card.", minimum=1)
    max_nesting: int = setting(64, "Depth of JSON in a card or request.", minimum=1)
    max_url_length: int = setting(2048, "Characters in an agent's URL.", minimum=1)
    max_query_length: int = setting(8000, "Characters in a query.", minimum=1)
    max_agents_per_owner: int = setting(200_000, "Agents that one owner may have.", minimum=1)
    max_leases_per_owner: int = setting(200_000, "Current leases that one owner may have.", minimum=1)
    max_leases_per_agent: int = setting(1000, "Current leases that one agent may have.", minimum=1)
    min_check_seconds: int = setting(5, "Seconds below which an agent's own `check_seconds` is refused.", minimum=1)
    max_check_seconds: int = setting(
        86_400, "Seconds above which an agent's own `check_seconds` is refused.", minimum=1
    )
    max_timeout_seconds: int = setting(30, "Seconds above which an agent's `timeout_seconds` is refused.", minimum=1)
    max_streams_per_token: int = setting(5000, "Open watch streams of an owner's tokens, per process.", minimum=1)
    max_message_bytes: int = setting(16 * MIB, "Size of a relayed request, reply or event of a stream.", minimum=1)
    max_calls_per_token: int = setting(5000, "Open relayed calls of an owner's tokens, per process.", minimum=1)
    max_conversations: int = setting(100_000, "Conversations of one owner whose replica is remembered.", minimum=1)
    max_listed_tasks: int = setting(100_000, "Tasks of one owner that are remembered for `ListTasks`.", minimum=1)
    max_idempotency_keys: int = setting(1_000_000, "Idempotency keys that one owner may use in a day.", minimum=1)
    max_push_configs: int = setting(1_000_000, "Push configurations that one owner may have.", minimum=1)
    max_usage_rows: int = setting(
        1_000_000,
        "Rows of usage. Past it, counts are merged into days, and then the oldest days are deleted.",
        minimum=1,
    )
    max_call_log_rows: int = setting(1_000_000, "Rows of the call log, one for each attempt. 0 keeps none.", minimum=0)
    max_metric_skills: int = setting(1000, "Skills that have series of their own in /metrics.", minimum=0)
    max_webhooks_per_owner: int = setting(20, "Webhooks that one owner may have.", minimum=1)
    max_credentials_per_owner: int = setting(1000, "Credentials that one owner may have.", minimum=1)
    max_undelivered_events: int = setting(10_000, "Events that may wait for one webhook.", minimum=1)
    read_rate: float = setting(100_000.0, "Reads and heartbeats a second, per owner and process.", minimum=0.01)
    write_rate: float = setting(5000.0, "Writes a second, per owner and process.", minimum=0.01)

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.public_url or "").path.rstrip("/")

    def __post_init__(self) -> None:
        for declared in fields(self):
            minimum = declared.metadata.get("minimum")
            if minimum is not None and not getattr(self, declared.name) >= minimum:
                raise _refusal(declared.name, f"must be at least {minimum}")
        for name in ("allow_network", "deny_network"):
            for network in getattr(self, name):
                if not _is_network(network):
                    raise _refusal(name, f"takes a range such as 10.20.0.0/16, not {network!r}")
        for name in ("public_url", "oidc_issuer", "oidc_jwks_url", "outbound_proxy"):
            if not (getattr(self, name) or "http://").startswith(("http://", "https://")):
                raise _refusal(name, "must start with http:// or https://")
        for origin in self.allow_push_to:
            if not _is_origin(origin):
                raise _refusal("allow_push_to", f"takes an origin such as https://hooks.corp:8443, not {origin!r}")
        for text in self.no_proxy:
            if not (re.fullmatch(rf"(\*?\.)?{_DOMAIN}", text) or _is_network(text)):
                raise _refusal("no_proxy", f"takes a domain such as svc.cluster.local, or a range, not {text!r}")
        for text in self.proxy_resolves:
            site = re.fullmatch(rf"({_DOMAIN}):(?P<port>\d{{1,5}})", text)
            if not (site and 0 < int(site["port"]) <= 65_535):
                raise _refusal("proxy_resolves", f"takes a name and a port such as partner.example:443, not {text!r}")
            if not self.outbound_proxy:
                raise _refusal("proxy_resolves", "needs --outbound-proxy")
        for namespace in self.require_approval:
            try:
                msgspec.convert(namespace, NamespaceOrAll)
            except ValueError:
                raise _refusal("require_approval", f"takes a namespace such as prod, or *, not {namespace!r}") from None
        for name in ("secret_key", "fallback_secret_key"):
            if (key := getattr(self, name)) and len(key.strip()) < _SHORTEST_KEY:
                advice = "Make one with `openssl rand -base64 32`."
                raise ConfigurationError(f"{variable(name)} must have {_SHORTEST_KEY} characters or more. {advice}")
        if self.port > 65_535:
            raise _refusal("port", "must be at most 65535")
        if isinstance(audience := cast(object, self.oidc_audience), str):  # or each letter would be an audience
            object.__setattr__(self, "oidc_audience", (audience,))
        if self.oidc_issuer and not any(self.oidc_audience):
            raise _refusal("oidc_audience", "is needed with --oidc-issuer, or a JWT for any other service would do")
        if self.ca_file and not self.ca_file.is_file():
            raise _refusal("ca_file", f"names {self.ca_file}, which is no file")


def _is_network(text: str) -> bool:
    try:
        return bool(ip_network(text, strict=False))
    except ValueError:
        return False


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return f"AGENT_REGISTRY_{name.upper()}"


def _is_origin(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https") and not (url.path.strip("/") or url.query or url.username)


def _refusal(name: str, complaint: str) -> ConfigurationError:
    return ConfigurationError(f"{flag(name)} ({variable(name)}) {complaint}.")
