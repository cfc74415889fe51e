"""An agent on Agno's AgentOS."""

from agno.agent import Agent
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.os import AgentOS
from canned import DESCRIPTION, words


class Canned(Model):
    invoke = invoke_stream = _parse_provider_response = _parse_provider_response_delta = None

    async def ainvoke(self, messages, **kwargs):
        return ModelResponse(role="assistant", content="".join(words(messages[-1].content)))

    async def ainvoke_stream(self, messages, **kwargs):
        for word in words(messages[-1].content):
            yield ModelResponse(role="assistant", content=word)


agent = Agent(id="echo", name="echo", description=DESCRIPTION, model=Canned(id="canned"), telemetry=False)
app = AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app()
