"""The pure rules: whose turn it is, the quota's window, and what refusals teach."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from registry.capacity.refusals import Load
from registry.capacity.turns import AgentQueue, take_turns
from registry.domain.quota import seconds_until_room, with_call
from registry.domain.slots import SAMPLES_OWNER, Ticket

_arrivals = count()


@dataclass(eq=False)
class Call:
    ticket: Ticket
    choices: tuple
    arrived_at: int
    is_follow_up: bool = False


def line(owner, length, choices="x", *, node="one", urgent=False):
    return [Call(Ticket(owner, node, urgent), tuple(choices), next(_arrivals)) for _ in range(length)]


def run_round(node, lines, queues):
    """Serve a node's lines, and take the calls that were served out of them."""
    own = [calls for calls in lines if calls and calls[0].ticket.node == node]
    served = list(take_turns(node, own, lambda call: call.choices, queues))
    for calls in own:
        calls[:] = [call for call in calls if call not in dict(served)]
    return served


def owners_served_one_by_one(lines, slots, nodes=("one", "two")):
    queue, owners = AgentQueue(free=0), []
    for free in [0] + [1] * slots:
        queue.free = free
        for node in nodes:
            owners += [call.ticket.owner for call, _ in run_round(node, lines, {"x": queue})]
    return owners


def test_an_owner_gets_no_more_turns_by_calling_through_more_nodes():
    lines = [line("flood", 20), line("flood", 20, node="two"), line("quiet", 20, node="two")]

    assert owners_served_one_by_one(lines, 8) == ["flood", "quiet"] * 4
    assert [len(calls) for calls in lines] == [18, 18, 16]


def test_samples_go_first_and_then_calls_that_an_agent_refused_in_their_turn():
    lines = [line("new", 5), line("refused", 1, urgent=True), line(SAMPLES_OWNER, 1, node="two", urgent=True)]

    assert owners_served_one_by_one(lines, 3) == [SAMPLES_OWNER, "refused", "new"]


def test_a_newcomer_passes_only_the_owners_at_the_back_that_hold_more_slots():
    queue = AgentQueue([Ticket(owner, "two") for owner in ("busy", "starved", "flood")])
    queue.held.update(busy=1, flood=2)

    queue.set_tickets("one", [Ticket("quiet", "one")])

    assert [ticket.owner for ticket in queue.tickets] == ["busy", "starved", "quiet", "flood"]


def test_a_call_takes_its_best_choice_that_has_room():
    queues = {"near": AgentQueue(free=2), "far": AgentQueue(free=5)}

    served = run_round("one", [line("a", 2, ["near", "far"]), line("b", 1, ["near", "far"])], queues)

    assert [agent_id for _, agent_id in served] == ["near", "near", "far"]


_LINES = st.lists(
    st.builds(
        line,
        st.sampled_from("abc"),
        st.integers(1, 6),
        st.permutations("xyz").flatmap(lambda agents: st.sampled_from([agents[:1], agents[:2], agents])),
        node=st.sampled_from(["one", "two"]),
        urgent=st.booleans(),
    ),
    max_size=8,
)


@given(_LINES, st.lists(st.fixed_dictionaries(dict.fromkeys("xyz", st.integers(0, 4))), max_size=4))
def test_no_slot_is_given_twice_and_none_stays_free_while_a_call_could_use_it(lines, releases):
    queues = {agent_id: AgentQueue(free=0) for agent_id in "xyz"}
    released, given_out = Counter(), Counter()

    for freed in [{}, *releases]:
        released.update(freed)
        for agent_id, slots in freed.items():
            queues[agent_id].free += slots
        while served := run_round("one", lines, queues) + run_round("two", lines, queues):
            assert all(agent_id in call.choices for call, agent_id in served)
            given_out.update(agent_id for _, agent_id in served)

        assert given_out <= released
        for agent_id, queue in queues.items():
            waiting = {calls[0].ticket for calls in lines if calls and agent_id in calls[0].choices}
            assert sorted(queue.tickets, key=repr) == sorted(waiting, key=repr)
            assert not (waiting and queue.free)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["one", "two"])), min_size=1, max_size=8))
def test_owners_that_keep_calling_get_equal_shares(callers):
    owners = {owner for owner, _ in callers}
    lines = [line(owner, 40, node=node) for owner, node in callers]

    assert Counter(owners_served_one_by_one(lines, 5 * len(owners))) == dict.fromkeys(owners, 5)


@given(st.integers(1, 5), st.lists(st.floats(0, 40), max_size=40))
def test_no_minute_has_more_calls_than_the_quota_and_the_wait_is_true(limit, gaps):
    window, now, admitted = {}, 1000.0, []

    for gap in gaps:
        now += gap
        if wait := seconds_until_room(window, limit, now):
            assert sum(at > now - 61 for at in admitted) >= limit
            assert seconds_until_room(window, limit, now + wait - 0.001)
            assert not seconds_until_room(window, limit, now + wait + 0.001)
        else:
            window = with_call(window, now)
            admitted.append(now)
            assert sum(at > now - 60 for at in admitted) <= limit


def test_an_agent_that_refuses_while_it_runs_our_calls_is_full_until_one_ends():
    load = Load()
    for _ in range(5):
        load.start()

    assert [load.refuse(now=0) for _ in range(3)] == [True] * 3
    assert load.room(now=4) == 0
    load.end(now=4)
    assert load.room(now=4) > 0


def test_a_stray_refusal_does_not_shut_an_agent_for_as_long_as_a_long_task_runs():
    load = Load(running=2)
    load.refuse(now=0)

    assert [load.room(now) for now in (4, 5, 10, 15)] == [0, 1, 3, 7]
    load.start()
    assert load.refuse(now=15) and not load.room(now=19)


def test_a_refusal_by_an_agent_that_runs_nothing_of_ours_is_no_reason_to_wait():
    load = Load()
    load.start()
    load.end(now=0)

    load.start()
    assert load.refuse(now=0.01) and not load.room(now=0.01) and load.room(now=0.1)
    load.start()
    assert not load.refuse(now=5)
