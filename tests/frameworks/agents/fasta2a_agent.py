"""An agent on Pydantic AI, served by FastA2A."""

from canned import DESCRIPTION, URL, words
from fasta2a import Skill
from fasta2a.pydantic_ai import agent_to_a2a
from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel


async def canned(messages, info):
    for word in words(messages[-1].parts[-1].content):
        yield word


modes = {"input_modes": ["text/plain"], "output_modes": ["text/plain"]}
skill = Skill(id="echo", name="echo", description=DESCRIPTION, tags=["echo"], **modes)
agent = Agent(FunctionModel(stream_function=canned), name="echo")
app = agent_to_a2a(agent, url=URL, description=DESCRIPTION, skills=[skill])
