import json
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Agent, AgentRegistration
from registry.sync.file import read_agents_file
from registry.sync.settings import DEFAULTS, FIELDS
from tests.support.programs import ROOT

CLEAN = """\
name: billing
agents:
  - url: http://agents.test/one
    weight: 3
    pin_origin: true
    labels: {release: 1.10, canary: no, team: 账单}
  - url: http://agents.test/two
    namespace: other
    card: {version: 1.10, capabilities: {streaming: true}}
"""
LABELS = {"release": "1.10", "canary": "no", "team": "账单"}
CARD = {"version": "1.10", "capabilities": {"streaming": True}}
AS_DATA = {
    "name": "billing",
    "agents": [
        {"url": "http://agents.test/one", "weight": 3, "pin_origin": True, "labels": LABELS},
        {"url": "http://agents.test/two", "namespace": "other", "card": CARD},
    ],
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "agents.yaml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_agents_file(path, "home")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# Ours.\n{CLEAN}\n\n...\n",
        CLEAN.replace("\n", "  \n").rstrip(),
        CLEAN.replace("pin_origin: true", "pin_origin: Yes").replace("weight: 3", 'weight: "3"\n    probe:'),
        "x-usual: &usual {weight: 3}\n" + CLEAN.replace("weight: 3", "<<: *usual"),
        json.dumps(AS_DATA),
        json.dumps(AS_DATA, indent="\t", ensure_ascii=False),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, content):
    file = read(content)
    assert file.name == "billing"
    assert file.registrations == [AgentRegistration(**{"namespace": "home", **it}) for it in AS_DATA["agents"]]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("weight: 3", "wieght: 3", 4, "Did you mean `weight`?"),
        ("weight: 3", "weight: -1", 4, "cannot be '-1'"),
        ("weight: 3", "weight: 1,5", 4, "cannot be '1,5'"),
        ("weight: 3", "weight：3", 4, "full-width colon"),
        ("    weight: 3", "\tweight: 3", 4, "tab"),
        ("    weight: 3", "  - weight: 3", 4, "needs a `url`"),
        ("weight: 3", "lease_seconds: 30", 4, "renews no lease"),
        ("weight: 3", "managed_by: other", 4, "is not known"),
        ("pin_origin: true", "weight: 4", 5, "given twice"),
        ("pin_origin: true", "pinOrigin: true", 5, "Did you mean `pin_origin`?"),
        ("canary: no", "canary: [a]", 6, "`agents.0.labels` is wrong"),
        ("other", "Other", 8, "lower-case"),
        ("http://agents.test/two", "agents.test/two", 7, "no http(s) URL"),
        ("http://agents.test/two", "http://me:secret@agents.test", 7, "holds credentials"),
        ("two\n    namespace: other", "one/.well-known/agent.json", 7, "same agent as on line 3"),
        ("name: billing", "namespace: billing", 1, "is not known"),
        ("name: billing", "name: billing @eu", 1, "must not hold ' @'"),
        ("agents:", "agent:", 2, "Did you mean `agents`?"),
        ("  - url: http://agents.test/two", "---\nagents:\n  - url: http://agents.test/two", 7, "document"),
    ],
)
def test_a_slip_names_its_line(read, old, new, line, cause):
    with pytest.raises(InvalidRequest) as refusal:
        read(CLEAN.replace(old, new))
    assert f"agents.yaml, line {line}: " in refusal.value.detail
    assert cause in refusal.value.detail
    assert "secret" not in refusal.value.detail


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text(" \t\n:-{}[],&*!|>'\"#a1?%@", max_size=4))
def test_any_edit_gives_registrations_or_a_refusal(read, start, length, typed):
    try:
        file = read(CLEAN[:start] + typed + CLEAN[start + length :])
    except InvalidRequest as refusal:
        assert "agents.yaml" in refusal.detail
    else:
        assert len(file.lines) == len(file.registrations)


def test_the_name_is_the_files_own_and_a_pipe_has_none(read):
    assert read("agents: []").name == "agents.yaml"
    reading, writing = os.pipe()
    os.write(writing, b"agents: []")
    os.close(writing)
    with pytest.raises(InvalidRequest, match="`name` is needed"):
        read_agents_file(ROOT / f"/dev/fd/{reading}", "home")
    os.close(reading)


def test_every_setting_can_be_declared_and_read_back():
    assert set(AgentRegistration.__struct_fields__) - FIELDS.keys() == {
        "lease_seconds",
        "not_ready",
        "managed_by",
    }
    assert DEFAULTS.keys() <= set(Agent.__struct_fields__)


def test_the_manuals_file_is_valid(read):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/declaring.md").read_text(), re.DOTALL)[1]
    assert len(read(example).registrations) == 2
