"""An agent's reply, and the way to answer it."""

from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar

from registry.client import background
from registry.client.background import Emit
from registry.client.cache import Match
from registry.client.caller import Call
from registry.client.engine import Engine
from registry.client.messages import INTERRUPTED, Data, File, Files, Message, Part, Progress, compose, text_of

R = TypeVar("R", bound="BaseReply")

DEFAULT_TIMEOUT = 300.0


class BaseReply:
    """What an agent answered. In a stream, `text`, `data` and `files` hold only what is new."""

    def __init__(self, engine: Callable[[], Engine], agent: Match, progress: Progress, parts: list[Part]) -> None:
        self.agent = agent
        self.state = progress.state
        self.task_id = progress.task_id
        self.context_id = progress.context_id
        self.status_text = text_of(progress.message)
        self.text = text_of(parts)
        self.data_parts = [part.value for part in parts if isinstance(part, Data)]
        self.files = [part for part in parts if isinstance(part, File)]
        self._engine = engine

    @property
    def data(self) -> Any:
        """The first data part, or None."""
        return self.data_parts[0] if self.data_parts else None

    @property
    def needs_input(self) -> bool:
        return self.state in INTERRUPTED

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.state} from {self.agent.name!r}: {self.text!r}>"

    @classmethod
    def _call(
        cls: type[R], engine: Callable[[], Engine], message: Message, timeout: float | None, emit: Emit[R] | None
    ) -> Call[R]:
        return Call(engine().resolver, engine().dialer, message, timeout, lambda *reply: cls(engine, *reply), emit)

    def _follow_up(self, text: str | None, data: Any, files: Files) -> Message:
        # A finished task takes no more messages, but its context does.
        return Message(compose(text, data, files), self.task_id if self.needs_input else None, self.context_id)


class Reply(BaseReply):
    def send(
        self, text: str | None = None, *, data: Any = None, files: Files = (), timeout: float | None = DEFAULT_TIMEOUT
    ) -> "Reply":
        """Go on with the same agent: in the same task if it asked for input, else in the same context."""
        message = self._follow_up(text, data, files)
        return background.run(self._call(self._engine, message, timeout, None).to(self.agent))

    def stream(
        self, text: str | None = None, *, data: Any = None, files: Files = (), timeout: float | None = DEFAULT_TIMEOUT
    ) -> Generator["Reply", None, None]:
        message = self._follow_up(text, data, files)
        return background.iterate(lambda emit: self._call(self._engine, message, timeout, emit).to(self.agent))


class AsyncReply(BaseReply):
    async def send(
        self, text: str | None = None, *, data: Any = None, files: Files = (), timeout: float | None = DEFAULT_TIMEOUT
    ) -> "AsyncReply":
        """Go on with the same agent: in the same task if it asked for input, else in the same context."""
        message = self._follow_up(text, data, files)
        return await background.run_async(self._call(self._engine, message, timeout, None).to(self.agent))

    def stream(
        self, text: str | None = None, *, data: Any = None, files: Files = (), timeout: float | None = DEFAULT_TIMEOUT
    ) -> AsyncGenerator["AsyncReply", None]:
        message = self._follow_up(text, data, files)
        return background.iterate_async(lambda emit: self._call(self._engine, message, timeout, emit).to(self.agent))
