"""A scripted model. Like a real one, it sees only the tools' definitions and the text of their results."""

import json


def next_step(tools, results):
    """The next tool's name and arguments, or None at the end. `tools` maps each name to a description and a schema."""
    if not results:
        name = next(name for name, (description, _) in tools.items() if "wine" in description)
        assert tools[name][1]["properties"]["cases"]["type"] == "integer"
        return name, {"wine": "Barolo", "cases": 2, "files": [{"name": "notes.csv", "text": "dry,red"}]}
    latest = json.loads(results[-1][-1])
    if latest["state"] == "input-required":
        assert results[-1][0] == "To which city?"
        return "reply_to_agent", {"task_id": latest["task_id"], "message": "Oslo"}
    return None if latest["state"] == "completed" else ("get_agent_task", {"task_id": latest["task_id"]})
