import json
import textwrap

import pytest

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


class Project:
    """A folder with agents/, cards/ and tasks/, as users lay it out."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def card(self, script=ECHO, name="echo", **fields):
        """JSON is YAML too. The default script prints its command line."""
        self.write(f"agents/{name}.py", script)
        fields = {
            "name": name,
            "description": "Answers for a test.",
            "entrypoint": ["python", f"agents/{name}.py"],
            "outputs": {"type": "array" if script == ECHO else "string"},
        } | fields
        return self.write(f"cards/{name}.card.yaml", json.dumps(fields))

    def task(self, **fields):
        return self.write("tasks/task.json", json.dumps({"agent_card_path": "cards/echo.card.yaml"} | fields))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project 项目")
