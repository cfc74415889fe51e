"""An agent's reply, and the ways to continue from it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from msgspec import UNSET

from registry.calling.a2a.fold import Fold, ReplyContent
from registry.calling.a2a.model import INTERRUPTED, Part
from registry.client import background
from registry.client.cache import Match
from registry.client.caller import Conversation
from registry.client.handles import handle_of
from registry.client.messages import File, Files, compose

if TYPE_CHECKING:
    from typing import Unpack

DEFAULT_TIMEOUT = 300.0


class FollowUpOptions(TypedDict, total=False):
    data: Any
    files: Files
    parts: Iterable[Part]
    metadata: Mapping[str, Any] | None
    timeout: float | None  # default 300


class BaseReply:
    """An agent's answer. In a stream, each reply holds only what is new, unless `replaces` is true."""

    def __init__(self, conversation: Conversation[Any], agent: Match, fold: Fold, content: ReplyContent) -> None:
        self.agent = agent
        self.state = fold.state
        self.task_id = fold.task_id or None
        self.context_id = fold.context_id or None
        self.status_text = fold.status_text
        self.text = content.text
        self.reasoning = content.reasoning
        self.replaces = content.replaces
        self.attachments = content.attachments
        self.data_parts = [part.data for part in content.attachments if part.data is not UNSET]
        files = (part for part in content.attachments if part.data is UNSET)
        self.files = [File(part.filename, part.raw, part.media_type, part.url) for part in files]
        self._conversation, self._fold = conversation, fold

    @property
    def data(self) -> Any:
        """The first data part, or None."""
        return self.data_parts[0] if self.data_parts else None

    @property
    def needs_input(self) -> bool:
        return self.state in INTERRUPTED

    @property
    def handle(self) -> str | None:
        """A string for `DiscoveryClient.task`, in any process. None if the agent made no task."""
        # A plain message can carry the id of a task that was never created, so check `is_task`.
        return (
            self.task_id and handle_of(self.agent, self.task_id, self._fold.context_id) if self._fold.is_task else None
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.state} from {self.agent.name!r}: {self.text!r}>"

    def _follow_up(self, text: str | None, *, timeout: float | None = DEFAULT_TIMEOUT, **content: Any) -> partial[Any]:
        return partial(self._conversation.continue_with, self.agent, self._fold, compose(text, **content), timeout)


class Reply(BaseReply):
    def send(self, text: str | None = None, **options: Unpack[FollowUpOptions]) -> Reply:
        """Send the same agent another message: in the same task if it asked for input, or else in the same context."""
        reply: Reply = background.run(self._follow_up(text, **options)())
        return reply

    def stream(self, text: str | None = None, **options: Unpack[FollowUpOptions]) -> Generator[Reply, None, None]:
        return background.iterate(self._follow_up(text, **options))

    def wait(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Reply:
        """Wait until the task ends or asks for input, as `call` does."""
        reply: Reply = background.run(self._conversation.follow(self.agent, self._fold, timeout))
        return reply

    def follow(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Generator[Reply, None, None]:
        """Like `wait`, but yields the reply piece by piece, from its start."""
        return background.iterate(partial(self._conversation.follow, self.agent, self._fold, timeout))

    def cancel(self) -> Reply:
        """Ask the agent to cancel the task, and return the task as it then stands."""
        reply: Reply = background.run(self._conversation.cancel(self.agent, self._fold))
        return reply


class AsyncReply(BaseReply):
    async def send(self, text: str | None = None, **options: Unpack[FollowUpOptions]) -> AsyncReply:
        """Send the same agent another message: in the same task if it asked for input, or else in the same context."""
        reply: AsyncReply = await background.run_async(self._follow_up(text, **options)())
        return reply

    def stream(self, text: str | None = None, **options: Unpack[FollowUpOptions]) -> AsyncGenerator[AsyncReply, None]:
        return background.iterate_async(self._follow_up(text, **options))

    async def wait(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> AsyncReply:
        """Wait until the task ends or asks for input, as `call` does."""
        reply: AsyncReply = await background.run_async(self._conversation.follow(self.agent, self._fold, timeout))
        return reply

    def follow(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> AsyncGenerator[AsyncReply, None]:
        """Like `wait`, but yields the reply piece by piece, from its start."""
        return background.iterate_async(partial(self._conversation.follow, self.agent, self._fold, timeout))

    async def cancel(self) -> AsyncReply:
        """Ask the agent to cancel the task, and return the task as it then stands."""
        reply: AsyncReply = await background.run_async(self._conversation.cancel(self.agent, self._fold))
        return reply
