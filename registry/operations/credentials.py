"""Storing, listing and removing agents' credentials. No operation returns a secret."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace
from sortedcontainers import SortedDict
from yarl import URL

from registry.credentials.certificates import ClientCertificate
from registry.credentials.errors import WrongKey
from registry.credentials.vault import Vault
from registry.directory.follower import Follower
from registry.domain import lifecycle
from registry.domain.address_policy import AddressPolicy, Reach, literal_address
from registry.domain.credentials import credential_id, expiry_of, kinds_of, validated
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.prefixes import parse_prefix
from registry.domain.records import AgentRecord, AgentState, Clock, CredentialRecord
from registry.domain.urls import parse_agent_url
from registry.fairness import OwnerSemaphore
from registry.operations.paging import page_of
from registry.protocol.credentials import Credential, CredentialRequest, Reencrypted
from registry.protocol.errors import (
    AddressNotAllowed,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    RegistryUnavailable,
)
from registry.protocol.schemas import Page
from registry.store.credentials import StoredCredential, count_credentials, load_credentials, save_credential
from registry.store.database import Database
from registry.store.writer import Writer

_AT_ONCE = 100  # the size of a batch of credentials, kept small so that requests can run between batches
_REASONS = {
    "unreadable": str(WrongKey()),
    "expiring": "Its certificate expires soon. Replace the credential.",
    "expired": "Its certificate has expired. Replace the credential.",
}


class Credentials:
    def __init__(
        self, database: Database, writer: Writer, follower: Follower, vault: Vault, policy: AddressPolicy, clock: Clock
    ) -> None:
        self._database, self._writer, self._follower, self._vault = database, writer, follower, vault
        self._settings, self._policy, self._clock = database.settings, policy, clock
        self._records = follower.directory.records(CredentialRecord)
        self._users: defaultdict[str, dict[str, AgentRecord]] = defaultdict(dict)  # by credential id, then agent id
        self._to_preload: set[str] = set()
        self._changed = asyncio.Event()
        self._threads = OwnerSemaphore(1, 64, "new credentials")
        follower.directory.subscribe(self._follow_agent)
        follower.directory.subscribe_to(CredentialRecord, self._follow_credential)

    async def create(self, caller: Caller, request: CredentialRequest) -> Credential:
        if not request.name:
            raise InvalidRequest("A credential needs a `name`, by which registrations refer to it.")
        return await self._store(caller, request.name, request, replaces=False)

    async def replace(self, caller: Caller, name: str, request: CredentialRequest) -> Credential:
        """Replace a credential. The secrets must be sent again, so a stolen token cannot redirect a stored secret."""
        if request.name not in (None, name):
            raise InvalidRequest("`name` differs from the name in the path. A credential cannot be renamed.")
        return await self._store(caller, name, request, replaces=True)

    async def page(
        self, caller: Caller, *, owner: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> Page[Credential]:
        """List an owner's credentials. An admin who names no owner gets those of every owner."""
        if owner or caller.role != "admin":
            owner = _owner_for(caller, owner)
        await self._follower.sync()
        listed = (record for record in self._records.values() if owner in (None, record.owner))
        page = page_of(SortedDict({f"{record.owner}\0{record.name}": record for record in listed}), limit, cursor)
        unreadable = await self._vault.preload(page.items)
        return replace(page, items=[self._to_reply(record, record.id in unreadable) for record in page.items])

    async def remove(self, caller: Caller, name: str, *, owner: str | None = None, force: bool = False) -> None:
        """Remove a credential. If agents use it, `force` is needed, since removing it takes them down."""
        id = credential_id(_owner_for(caller, owner), name)
        await self._follower.sync()
        if id not in self._records:
            raise _unknown()
        if (users := self._users.get(id)) and not force:
            examples = ", ".join(islice(users, 3))
            raise Conflict(
                f"Removing the credential would take down the agents that name it: {len(users):,}, such as {examples}. "
                "Change their `credential` first, or use `force`.",
                code="credential_in_use",
            )
        await self._writer.write_record(CredentialRecord, id, caller.actor, "remove credential", lambda _: None)
        await self._recheck_users(caller, id)

    async def reencrypt(self, caller: Caller) -> Reencrypted:
        """Encrypt every credential with this node's secret key, so that the fallback key is no longer needed."""
        caller.require_admin()
        await self._follower.sync()
        ids, keyring = list(self._records), self._vault.keyring
        counts = dict.fromkeys(Reencrypted.__struct_fields__, 0)
        for start in range(0, len(ids), _AT_ONCE):
            async with self._writer.transaction() as (connection, commit):
                for old in (await load_credentials(self._database, connection, ids[start : start + _AT_ONCE])).values():
                    if not (secrets := old.decrypt(keyring)):
                        counts["unreadable"] += 1
                    elif (new := StoredCredential.encrypt(keyring, old.record, secrets)) == old:
                        counts["unchanged"] += 1
                    else:
                        counts["reencrypted"] += 1
                        await save_credential(connection, new)
                        commit.add(caller.actor, "reencrypt credential", old.record, new.record)
        return Reencrypted(**counts)

    async def find(self, owner: str, name: str) -> CredentialRecord:
        """Return the credential that a registration names, or refuse the registration."""
        if record := await self._follower.find(lambda: self._records.get(credential_id(owner, name))):
            return record
        advice = "Store it first, with `agent-registry credential create`."
        raise InvalidRequest(f"{owner!r} has no credential of that name. {advice}", code="unknown_credential")

    async def run(self) -> None:
        """Decrypt each credential as it arrives, so that a wrong key is logged at once and calls need no database."""
        while await self._changed.wait():
            ids = list(islice(self._to_preload, _AT_ONCE))
            self._to_preload.difference_update(ids)
            if not self._to_preload:
                self._changed.clear()
            try:
                await self._vault.preload([self._records[id] for id in ids if id in self._records])
            except RegistryUnavailable:
                self._to_preload.update(ids)
                self._changed.set()
                await asyncio.sleep(1)

    async def _store(self, caller: Caller, name: str, request: CredentialRequest, *, replaces: bool) -> Credential:
        owner = _owner_for(caller, request.owner)
        async with self._threads.slot(caller.owner):  # checking an RSA key is slow
            new = await asyncio.to_thread(self._encrypt, caller, owner, name, request)
        id, most = new.record.id, self._settings.max_credentials_per_owner
        async with self._writer.transaction() as (connection, commit):
            old = (await load_credentials(self._database, connection, [id])).get(id)
            if old and not replaces:
                raise Conflict(
                    f"{owner!r} already has a credential named {name!r}. Replace it, or choose another name."
                )
            if old:
                new = new._replace(record=replace(new.record, created_at=old.record.created_at))
            elif replaces:
                raise _unknown()
            elif await count_credentials(connection, owner) >= most:
                advice = "Remove one, or ask an admin to raise --max-credentials-per-owner."
                raise Forbidden(f"{owner!r} has {most:,} credentials, the limit. {advice}", code="limit_reached")
            await save_credential(connection, new)
            action = "replace credential" if old else "create credential"
            commit.add(caller.actor, action, old.record if old else None, new.record)
        await self._recheck_users(caller, id)
        return self._to_reply(new.record, is_unreadable=False)

    def _encrypt(self, caller: Caller, owner: str, name: str, request: CredentialRequest) -> StoredCredential:
        secrets, now = validated(request), datetime.fromtimestamp(self._clock(), UTC)
        prefixes = [parse_prefix(prefix, self._settings.max_url_length) for prefix in request.prefixes]
        reach = Reach.of_registration(by_admin=caller.role == "admin")
        if secrets.oauth2:
            token_url = self._token_url(secrets.oauth2.token_url, reach)
            secrets = replace(secrets, oauth2=replace(secrets.oauth2, token_url=str(token_url)))
        expires_at = ClientCertificate(secrets.certificate).expires_at if secrets.certificate else None
        if expires_at and expires_at <= now:
            raise InvalidRequest(f"The certificate expired on {expires_at:%Y-%m-%d}. Give a current one.")
        record = CredentialRecord(
            id=credential_id(owner, name),
            owner=owner,
            name=name,
            prefixes=tuple(dict.fromkeys(map(str, prefixes))),
            kinds=kinds_of(secrets),
            query_names=tuple(secrets.query or ()),
            reach=reach,
            created_at=now,
            updated_at=now,
            expires_at=expires_at,
        )
        return StoredCredential.encrypt(self._vault.keyring, record, secrets)

    def _token_url(self, text: str, reach: Reach) -> URL:
        try:
            url = parse_agent_url(text, self._settings.max_url_length)
        except InvalidRequest:
            detail = "`oauth2.token_url` must be an http(s) URL with no password, such as https://sso.example/token."
            raise InvalidRequest(detail, code="invalid_url") from None
        # A host name is checked at each connection, once it is resolved. An IP address can be refused now.
        if (address := literal_address(url.raw_host or "")) and (refusal := self._policy.refusal(address, reach)):
            raise AddressNotAllowed(f"The host of `oauth2.token_url` is {refusal}.")
        return url

    async def _recheck_users(self, caller: Caller, id: str) -> None:
        """Check the credential's agents now, to show whether the change works. A live agent stays live meanwhile."""

        def decide(state: AgentState) -> AgentState:
            return state if state.agent.lease_end else lifecycle.recheck(state)

        edits = [
            self._writer.edit(agent, caller.actor, "refresh", decide) for agent in self._users.get(id, {}).values()
        ]
        await asyncio.gather(*edits, return_exceptions=True)  # if an edit fails, the agent's regular check follows soon

    def _to_reply(self, record: CredentialRecord, is_unreadable: bool) -> Credential:
        state = "unreadable" if is_unreadable else expiry_of(record.expires_at, self._clock()) or "ready"
        shown = {name: getattr(record, name) for name in Credential.__struct_fields__ if hasattr(record, name)}
        return Credential(**shown, state=state, reason=_REASONS.get(state), agents=len(self._users.get(record.id, ())))

    def _follow_agent(self, before: Entry | None, after: Entry | None) -> None:
        if before and before.record.credential:
            id = credential_id(before.record.owner, before.record.credential)
            del self._users[id][before.record.id]
            if not self._users[id]:
                del self._users[id]
        if after and after.record.credential:
            self._users[credential_id(after.record.owner, after.record.credential)][after.record.id] = after.record

    def _follow_credential(self, before: CredentialRecord | None, after: CredentialRecord | None) -> None:
        if after:
            self._to_preload.add(after.id)
            self._changed.set()
        elif before:
            self._vault.forget(before.id)


def _owner_for(caller: Caller, named: str | None) -> str:
    if caller.role == "reader":
        raise Forbidden("Credentials need a publisher's token or an admin's, and yours is a reader's.")
    if named not in (None, caller.owner):
        caller.require_admin()
    return named or caller.owner


def _unknown() -> NotFound:
    # The name is not repeated: it may be the secret, pasted by mistake.
    return NotFound("The owner has no credential of that name. List them to find it.", code="unknown_credential")
