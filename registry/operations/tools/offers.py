"""The tools that a caller may use in a namespace."""

from collections.abc import Iterable, Iterator

from sortedcontainers import SortedDict

from registry.directory.indexes import GroupIndex
from registry.directory.listing import Listing
from registry.directory.replicas import Replicas
from registry.domain.filters import Filters, Selection
from registry.domain.offers import Offer, representative
from registry.domain.permissions import Caller
from registry.operations.paging import from_cursor, to_cursor
from registry.operations.tools.names import digest_of, tool_key, tool_name
from registry.protocol.schemas import Skill, skill_key


class Offers:
    """Like a skill's card at the gateway, a tool needs the right to call, and none to read."""

    def __init__(self, listing: Listing, replicas: Replicas) -> None:
        self._listing, self._replicas = listing, replicas

    def live(self, caller: Caller, namespace: str, filters: Filters, cursor: str | None) -> Iterator[tuple[str, Offer]]:
        """Yield each live skill after the cursor, with a key for `cursor_after`.

        Consume them before the next `await`.
        """
        groups = self._groups(caller, namespace, filters)
        for key in groups.irange(from_cursor(cursor), inclusive=(False, True)):
            if offer := representative(groups[key].live.values(), caller):
                yield key, offer

    @staticmethod
    def cursor_after(key: str) -> str:
        return to_cursor(key)

    def of_tool(self, caller: Caller, namespace: str, filters: Filters, name: str) -> Offer | None:
        """Find an offer by tool name or skill id.

        It need not be live, so that the gateway can explain why it is not.
        """
        groups = self._groups(caller, namespace, filters)
        group = groups.get(tool_key(name)) or groups.get(digest_of(skill_key(name)))
        return representative(group.live_first(), caller) if group else None

    def of_skill(self, caller: Caller, selection: Selection) -> Offer | None:
        """Find the offer for the skill that the selection names, by id or by name."""
        offers = self._replicas.offering(selection)
        return representative((offer for offer in offers if selection.admits(offer[0])), caller)

    def _groups(self, caller: Caller, namespace: str, filters: Filters) -> SortedDict:
        caller.require_call(namespace)
        return self._listing.index(_AgentsByTool, Selection(filters, frozenset([namespace]))).groups


class _AgentsByTool(GroupIndex[Skill]):
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, Skill]:
        # If two of a card's skills have the same key, the first wins, as it does at the gateway.
        return {tool_key(tool_name(skill)): skill for skill in reversed([*skills])}
