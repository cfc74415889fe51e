"""A user of python-a2a, unmodified. It serves an agent that joins REGISTRY_URL, and runs its client on request."""

import logging
import sys

from flask import jsonify
from python_a2a import A2AClient, A2AServer, agent, skill
from python_a2a.discovery import enable_discovery
from python_a2a.server.http import create_flask_app

port, registry_url = int(sys.argv[1]), sys.argv[2]
runs = []


@agent(name="Weather", description="Forecasts the weather for a city.")
class Weather(A2AServer):
    @skill(name="Get Weather", description="Gives tomorrow's weather forecast.", tags=["weather"])
    def get_weather(self, city):
        return f"Sunny in {city}"

    def handle_task(self, task):
        runs.append(task.id)
        message = task.message
        text = message["content"]["text"] if "content" in message else message["parts"][0]["text"]
        task.artifacts = [{"parts": [{"type": "text", "text": self.get_weather(text)}]}]
        task.status.state = type(task.status.state).COMPLETED
        return task


logging.disable()
server = Weather(url=f"http://127.0.0.1:{port}")
discovery = enable_discovery(server, registry_url)
commands = {
    "runs": lambda: len(runs),
    "register": discovery.register,
    "heartbeat": discovery.heartbeat,
    "unregister": discovery.unregister,
    "discover": lambda: [card.to_dict() for card in discovery.discover()],
    "ask": lambda: [A2AClient(card.url).ask("Oslo") for card in discovery.discover() if card.name == "Weather"],
}
app = create_flask_app(server)
app.add_url_rule("/do/<command>", "do", lambda command: jsonify(commands[command]()))
app.run(host="127.0.0.1", port=port)
