"""The rules of call settings hold after any series of changes."""

from types import SimpleNamespace

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from yarl import URL

from registry.domain import lifecycle, registration
from registry.domain.permissions import Caller
from registry.protocol.samples import Sample
from registry.protocol.schemas import AgentPatch, AgentRegistration
from registry.store import annex

ADMIN = Caller.of("id", "admin", "admin", "admin")
CARDS = [SimpleNamespace(name=name) for name in "AB"]

settings = st.fixed_dictionaries(
    {},
    optional={
        "callers": st.sampled_from([(), ("a",), ("a", "b"), ("*",)]),
        "credential": st.sampled_from(["", "key"]),
        "samples": st.sampled_from([(), (Sample("hi"),)]),
        "max_tasks": st.integers(0, 2),
    },
)
steps = st.lists(st.tuples(st.sampled_from(["patch", "hand over", "return", "be renamed"]), settings), max_size=8)


def changes(steps):
    """Each step's settings, with the agent before and after it."""
    state = lifecycle.new_agent("default", URL("http://agent.test"), "admin", now=0)
    for number, (action, fields) in enumerate(steps):
        before = state.agent
        if action in ("patch", "hand over"):
            owner = f"owner {number}" if action == "hand over" else None
            state = registration.edit(state, AgentPatch(owner=owner, **fields), ADMIN)
        else:
            stopped = replace(state, agent=replace(before, lease_end="released"))
            state = registration.register(stopped, AgentRegistration(before.url, **fields), ADMIN, None, CARDS[0])
            state = registration.identify(state, CARDS[action == "be renamed"])
        yield fields, before, state.agent


@given(steps)
def test_callers_widen_only_when_they_are_given(steps):
    for fields, before, after in changes(steps):
        if "callers" in fields:
            assert after.callers == fields["callers"]
        else:
            assert "*" in before.callers or after.callers == before.callers
        assert not after.credential or after.has_own_callers


@given(steps)
def test_the_table_and_the_log_give_the_same_annex(steps):
    def as_an_earlier_release_logs(agent):
        return replace(agent, **annex.DEFAULTS)

    for _, before, after in changes(steps):
        stored, bare = msgspec.json.decode(msgspec.json.encode(annex.pack(after))), as_an_earlier_release_logs(after)
        assert annex.complete(after, before, known=before) == after == annex.unpack(bare, stored)
        for written in (replace(bare, weight=2), replace(bare, owner="another")):
            assert annex.complete(written, bare, known=after) == annex.unpack(written, stored)
