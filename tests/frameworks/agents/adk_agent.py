"""An agent on Google's ADK."""

from canned import DESCRIPTION, PORT, words
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, Part


class Canned(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        answer = "".join(words(llm_request.contents[-1].parts[0].text))
        parts = [Part(text="I should repeat it.", thought=True), Part(text=answer)]
        yield LlmResponse(content=Content(role="model", parts=parts))


agent = Agent(name="echo", description=DESCRIPTION, model=Canned(model="canned"))
app = to_a2a(agent, port=PORT)
