"""`Idempotency-Key`: of all the calls with one key, across all nodes, only the first sends its message."""

import asyncio
import secrets
from hashlib import blake2b

from msgspec import json
from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import Message
from registry.calling.timing import backoff
from registry.domain.tasks import IdempotencyKey, row_id
from registry.operations.gateway.failures import SERVER_ERROR, own_error_info
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.request import CallRequest
from registry.protocol.errors import RateLimited
from registry.store.batcher import Batcher
from registry.store.database import Database
from registry.store.tasks import KeyStore
from registry.store.write_behind import WriteBehind

_RENEW_SECONDS, _LEASE_SECONDS = 2.0, 8.0
_MOST_BYTES_TO_SORT = 262_144

_REUSED = "This `Idempotency-Key` was used for another message. Give each message a key of its own."
_ANSWERED = "The message with this `Idempotency-Key` has run. Its answer was no task, so it cannot be given again."
_UNKNOWN = "The message with this `Idempotency-Key` may have run, and its task is not known. It was not sent again."


class IdempotencyKeys:
    def __init__(self, database: Database, keys: GatewayKeys) -> None:
        self._keys, self._clock, self._settings = keys, database.clock, database.settings
        store = KeyStore(database)
        self._claims: Batcher[IdempotencyKey, IdempotencyKey | None] = Batcher(store.claim)
        self._held: dict[str, IdempotencyKey] = {}  # by holder
        self.writes = WriteBehind(store.save, linger=0)
        self.full_owners: set[str] = set()

    def new(self, request: CallRequest, message: Message) -> IdempotencyKey:
        owner = request.caller.owner
        id = row_id(owner, *request.scope, request.idempotency_key)
        return IdempotencyKey(id, owner, 0.0, self._digest(message), secrets.token_hex(12), 0.0)

    async def claim(self, request: CallRequest, key: IdempotencyKey) -> IdempotencyKey | None:
        """Claim a key. Return None if this call is the first to use it, in which case it must later `release` the key.

        Otherwise wait until the first call's key names a task, and return that key. Raise `A2aError` if it never will.
        """
        pauses = backoff(0.01, 0.25)
        while (first := await self._try_to_claim(key)) is not key:
            if first and first.digest != key.digest:
                raise A2aError(_REUSED, ErrorCode.INVALID_PARAMS, data=[own_error_info("idempotency_key_reused")])
            if first:
                request.facts = {"mayHaveStarted": True}.copy
                if first.task_id:
                    return first
                if first.held_until <= self._clock():
                    detail, code = (_ANSWERED, "already_ran") if first.was_answered else (_UNKNOWN, "may_have_run")
                    raise A2aError(detail, SERVER_ERROR, data=[own_error_info(code)])
            await asyncio.sleep(next(pauses))
        self._held[key.holder] = key
        if key.owner in self.full_owners:
            self.release(key, may_have_started=False)
            detail = f"This owner has used its {self._settings.max_idempotency_keys:,} idempotency keys for a day."
            raise RateLimited(detail, code="too_many_keys", retry_after=60)
        return None

    def name_task(self, key: IdempotencyKey, task_id: str) -> None:
        if key.task_id != task_id:
            key.task_id = task_id
            self._save(key)

    def release(self, key: IdempotencyKey, *, may_have_started: bool) -> None:
        """Stop holding a key. If its message reached no agent, the key may be used again."""
        self._held.pop(key.holder, None)
        key.held_until = 0.0
        if not may_have_started:
            key.used_at, key.task_id = 0.0, ""
        if not key.task_id:
            self._save(key)

    async def keep_holding(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            for key in self._held.values():
                if not key.task_id:
                    key.held_until = self._clock() + _LEASE_SECONDS
                    self._save(key)

    async def _try_to_claim(self, key: IdempotencyKey) -> IdempotencyKey | None:
        key.used_at = self._clock()
        key.held_until = key.used_at + _LEASE_SECONDS
        claiming = self._claims.submit(key, owner=key.owner)
        try:
            return await asyncio.shield(claiming)
        except BaseException:
            # The claim may still be committed, and no message would follow it, so release it when it ends.
            claiming.add_done_callback(lambda done: self._abandon(key, done))
            raise

    def _abandon(self, key: IdempotencyKey, claiming: asyncio.Future[IdempotencyKey | None]) -> None:
        if claiming.exception() or claiming.result() is key:
            self.release(key, may_have_started=False)

    def _save(self, key: IdempotencyKey) -> None:
        self.writes.put(replace(key), key.holder)

    def _digest(self, message: Message) -> str:
        """Return a keyed hash of a message, so that someone who reads the database cannot test guesses at it."""
        content = json.encode((message.parts, message.task_id, message.context_id))
        if len(content) <= _MOST_BYTES_TO_SORT:
            content = json.encode(json.decode(content), order="sorted")
        return blake2b(content, key=self._keys.mac_key, person=b"idempotency", digest_size=16).hexdigest()
