"""Parses a card in any dialect into one `Card` and its problems. Nothing here does I/O."""

from registry.cards.changes import diff, summarize
from registry.cards.document import item_count_exceeds, nesting_exceeds
from registry.cards.model import Card, Parsed
from registry.cards.modes import media_type, mode_matches
from registry.cards.parse import parse_card, parse_pasted
from registry.cards.repair import candidates, guesses, repair_problem
from registry.cards.serve import to_a2a, to_report
from registry.cards.signatures import same_but_for_signatures, verify_signature

# Increase this when the same bytes would give a different `Card` or problems. Stored cards are then parsed again.
PARSER_VERSION = 2

__all__ = [
    "PARSER_VERSION",
    "Card",
    "Parsed",
    "candidates",
    "diff",
    "guesses",
    "item_count_exceeds",
    "media_type",
    "mode_matches",
    "nesting_exceeds",
    "parse_card",
    "parse_pasted",
    "repair_problem",
    "same_but_for_signatures",
    "summarize",
    "to_a2a",
    "to_report",
    "verify_signature",
]
