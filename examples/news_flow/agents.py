"""Three python-a2a agents. They register through python-a2a's own discovery client, and import nothing of ours."""

import html
import logging
import os
import re
import signal
import socket
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from python_a2a import A2AServer, AgentCard, AgentSkill, TaskState, TaskStatus
from python_a2a.discovery import DiscoveryClient
from python_a2a.server.http import create_flask_app
from werkzeug.serving import make_server


def fetch_news(_request):
    """Fetches today's news page."""
    return Path(__file__).with_name("news.html").read_text(encoding="utf-8")


def clean_text(page):
    """Keeps the text of a page's paragraphs, without markup."""
    paragraphs = " ".join(re.findall(r"<p\b[^>]*>(.*?)</p>", page, re.DOTALL))
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", paragraphs)).split())


def summarize(text):
    """Picks the two sentences that hold most of a text's repeated words."""
    sentences = re.split(r"(?<=[.!?])\s+", text)
    counts = Counter(re.findall(r"\w{4,}", text.lower()))
    best = sorted(sentences, key=lambda sentence: -sum(counts[w] - 1 for w in re.findall(r"\w{4,}", sentence.lower())))
    return " ".join(sentence for sentence in sentences if sentence in best[:2])


class FunctionAgent(A2AServer):
    def __init__(self, function, url):
        name, description = function.__name__, function.__doc__
        skill = AgentSkill(id=name, name=name, description=description, tags=["news"])
        super().__init__(AgentCard(name=name, description=description, url=url, skills=[skill]))
        self.function = function

    def handle_task(self, task):
        message = task.message
        text = message["content"]["text"] if "content" in message else message["parts"][0]["text"]
        task.artifacts = [{"parts": [{"type": "text", "text": self.function(text)}]}]
        task.status = TaskStatus(state=TaskState.COMPLETED)
        return task


def register(agent):
    discovery = DiscoveryClient(agent.agent_card)
    discovery.add_registry(os.environ["REGISTRY_URL"])
    (result,) = discovery.register()
    if not result["success"]:
        sys.exit(result["message"])
    discovery.start_heartbeat()
    return discovery


logging.disable(logging.WARNING)  # python-a2a logs the registry's URL, token and all
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with ExitStack() as stack:
    for function in (fetch_news, clean_text, summarize):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        host, port = listener.getsockname()
        agent = FunctionAgent(function, f"http://{host}:{port}")
        server = make_server(host, port, create_flask_app(agent), threaded=True, fd=listener.fileno())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(register(agent).unregister)
    signal.pause()
