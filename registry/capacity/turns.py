"""Decides which waiting call gets a free slot. It does no I/O.

Each agent has a queue of tickets, which all nodes share. A ticket says that one owner has calls waiting at one node.
A node serves only its own calls, and leaves a free slot for each ticket that is ahead of theirs.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from registry.domain.slots import SAMPLES_OWNER, Ticket
from registry.fairness import FairQueue


class Waiting(Protocol):
    @property
    def ticket(self) -> Ticket: ...

    @property
    def arrived_at(self) -> float: ...

    @property
    def is_follow_up(self) -> bool: ...


Call = TypeVar("Call", bound=Waiting)


class AgentQueue:
    """The tickets that wait for one agent, in the order of their turns."""

    def __init__(self, tickets: Iterable[Ticket] = (), free: float = math.inf) -> None:
        self.free = free  # slots
        self.held: Counter[str] = Counter()  # slots in use, by owner
        self._refill(tickets)

    @property
    def tickets(self) -> list[Ticket]:
        return [place.item for place in self._queue]

    @property
    def nodes(self) -> list[str]:
        return [ticket.node for ticket in self.tickets]

    def set_tickets(self, node: str, wanted: Collection[Ticket]) -> None:
        """Replace one node's tickets. Those that stay keep their places.

        A new ticket joins at the back, but passes any owners there that hold more slots than its own owner does.
        """
        tickets = [ticket for ticket in self.tickets if ticket.node != node or ticket in wanted]
        for new in [ticket for ticket in wanted if ticket not in tickets]:
            place = len(tickets)
            while place and self.held[tickets[place - 1].owner] > self.held[new.owner]:
                place -= 1
            tickets.insert(place, new)
        self._refill(tickets)

    def serve(self, ticket: Ticket) -> bool:
        """Take a slot if one is left after those for the tickets ahead, and move the ticket to the back."""
        if self.free <= 0 or self.tickets.index(ticket) >= self.free:
            return False
        self.free -= 1
        self._queue.pop(where=lambda other: other == ticket)
        self._queue.put(ticket.owner, ticket, urgent=ticket.urgent)
        return True

    def _refill(self, tickets: Iterable[Ticket]) -> None:
        self._queue: FairQueue[Ticket] = FairQueue()
        for ticket in sorted(tickets, key=lambda ticket: ticket.owner != SAMPLES_OWNER):
            self._queue.put(ticket.owner, ticket, urgent=ticket.urgent)


def take_turns(
    node: str,
    lines: Iterable[Iterable[Call]],
    choices: Callable[[Call], Sequence[str]],
    queues: Mapping[str, AgentQueue],
) -> Iterator[tuple[Call, str]]:
    """Yield each of a node's calls that gets a slot, with the agent's id, and update the node's tickets.

    A line holds calls that could all go to the same agents, oldest first, so only its first call is considered.
    `choices` returns those agents, best first.
    A follow-up gets its owner's next turn, but no other owner's, or one team's conversations could shut out the rest.
    """
    remaining = [iter(line) for line in lines]
    firsts = {call: line for line in remaining if (call := next(line, None))}
    has_served = True
    while has_served:
        calls, has_served = sorted(firsts, key=lambda call: (not call.is_follow_up, call.arrived_at)), False
        wanted: defaultdict[str, dict[Ticket, None]] = defaultdict(dict)
        for call in calls:
            for agent_id in choices(call):
                wanted[agent_id][call.ticket] = None
        for agent_id, queue in queues.items():
            queue.set_tickets(node, wanted[agent_id])
        for call in calls:
            if chosen := next((agent_id for agent_id in choices(call) if queues[agent_id].serve(call.ticket)), None):
                yield call, chosen
                line, has_served = firsts.pop(call), True
                if following := next(line, None):
                    firsts[following] = line
