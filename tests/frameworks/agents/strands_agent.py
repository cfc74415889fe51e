"""An agent on Strands Agents."""

from a2a.types import AgentSkill
from canned import DESCRIPTION, PORT, words
from strands import Agent
from strands.models import Model
from strands.multiagent.a2a import A2AServer


class Canned(Model):
    update_config = structured_output = None

    def get_config(self):
        return {}

    async def stream(self, messages, *args, **kwargs):
        yield {"messageStart": {"role": "assistant"}}
        for word in words(messages[-1]["content"][0]["text"]):
            yield {"contentBlockDelta": {"delta": {"text": word}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


def make_agent(context_id):
    return Agent(Canned(), name="echo", description=DESCRIPTION, callback_handler=None)


skill = AgentSkill(id="echo", name="echo", description=DESCRIPTION, tags=["echo"])
server = A2AServer(agent_factory=make_agent, port=PORT, skills=[skill])
app = server.to_starlette_app()
