"""A typed agent on the official SDK, which takes a file, asks a question, and then works for a while."""

import asyncio
from contextlib import suppress

from a2a.helpers import new_data_part, new_task_from_user_message
from a2a.server.tasks import TaskUpdater
from a2a.types import Part
from google.protobuf.json_format import MessageToDict

from tests.support.typed_cards import mode_of, record, typed_skills
from tests.web.gateway.parts import TaskAgent

ORDER = record("wine", wine={"type": "string", "pattern": r"^(?!Plonk)\w+$"}, cases={"type": "integer", "minimum": 1})
QUOTE = record("total", "city", total="integer", city="string", notes="string")
SKILL = {
    "id": "quote_wine",
    "description": "Quotes a price for cases of a wine.",
    "input": ORDER,
    "output": QUOTE,
    "inputModes": ["text/csv"],
}


class Sommelier(TaskAgent):
    """It works for `seconds`, or until `may_finish` is set. For the wine `Corked`, its data breaks its own schema."""

    def __init__(self, seconds=0.0, *, asks=True, streaming=True):
        super().__init__("Sommelier")
        self.seconds, self.asks, self.card_fields = seconds, asks, typed_skills(SKILL)
        self.card_fields["capabilities"]["streaming"] = streaming
        self._orders = {}

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        task = context.current_task or new_task_from_user_message(context.message)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if not context.current_task:
            self._orders[task.id] = context.message.parts
            await event_queue.enqueue_event(task)
            if self.asks:
                return await updater.requires_input(updater.new_agent_message([Part(text="To which city?")]))
        await updater.start_work(updater.new_agent_message([Part(text="Counting bottles")]))
        with suppress(TimeoutError):
            await asyncio.wait_for(self.may_finish.wait(), self.seconds)
        parts = self._orders[task.id]
        order = next(MessageToDict(part.data) for part in parts if part.HasField("data"))
        quote = {
            "total": "free" if order["wine"] == "Corked" else 60 * order.get("cases", 1),
            "city": context.get_user_input(),
            "notes": "".join(part.raw.decode() for part in parts),
        }
        receipt = Part(raw=b"%PDF\xff", filename="quote.pdf", media_type="application/pdf")
        await updater.add_artifact(
            [Part(text="Quoted."), new_data_part(quote, mode_of(SKILL["id"], "output")), receipt]
        )
        return await updater.complete()
