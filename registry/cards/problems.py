"""How faults are gathered while a card is read."""

from registry.protocol.schemas import Problem


class Unusable(Exception):
    """Ends the reading of a card. The message quotes none of its bytes: they may be a private server's reply."""

    def __init__(self, code: str, path: str, fault: str, fix: str) -> None:
        self.problem = Problem("error", code, path, f"{fault}. {fix}.")


class Warnings:
    """Collects warnings, and merges those with the same fix. A fix quotes nothing of the card, so there are few."""

    __slots__ = ("_first", "_repeats")

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str, str]] = {}
        self._repeats: dict[str, int] = {}

    def add(self, code: str, path: str, fault: str, fix: str) -> None:
        if fix in self._first:
            self._repeats[fix] = self._repeats.get(fix, 0) + 1
        else:
            self._first[fix] = (code, path, fault)

    def problems(self) -> tuple[Problem, ...]:
        found = []
        for fix, (code, path, fault) in self._first.items():
            more = f" (and {self._repeats[fix]:,} more like it)" if fix in self._repeats else ""
            found.append(Problem("warning", code, path, f"{fault}{more}. {fix}."))
        return tuple(found)


def quote(text: str) -> str:
    """Quote an author's text briefly and safely: `repr` escapes control characters and lone surrogates."""
    return repr(text if len(text) <= 100 else text[:99] + "…")
