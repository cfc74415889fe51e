"""An agent on python-a2a."""

import asyncio

from common import HOST, Agent
from flask import jsonify
from python_a2a import A2AServer, AgentCard, AgentSkill, Message, MessageRole, TextContent
from python_a2a.server.http import create_flask_app


def main():
    agent = Agent("JSONRPC")

    def reply(message):
        text = asyncio.run(agent.answer(message.content.text))
        return Message(content=TextContent(text=text), role=MessageRole.AGENT)

    app = create_flask_app(A2AServer(AgentCard(url=agent.url, **agent.card_fields(AgentSkill)), reply))
    app.add_url_rule("/runs", "runs", lambda: jsonify(agent.runs))
    with agent.registration():
        app.run(host=HOST, port=agent.port)


if __name__ == "__main__":
    main()
