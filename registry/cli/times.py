"""Times and durations, as people type and read them."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Any

import click

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


class When(click.ParamType[datetime]):
    """An age, a time of day, or a date with an optional time. Unless it names a zone, it is local time."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        text = value.strip()
        try:
            if ago := re.fullmatch(r"(\d+) ?([smhd])", text.lower()):
                return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
            if re.match(r"\d\d?:", text):
                return _latest(time.fromisoformat(text if text[2] == ":" else f"0{text}"))
            return datetime.fromisoformat(text).astimezone(UTC)
        except (ValueError, OverflowError, IndexError):
            self.fail(f"{value!r} is no time. Give an age such as 30m, 12h or 7d, a time such as 14:05, or a date.")


def _latest(time_of_day: time) -> datetime:
    """Return that time today, or yesterday if today's is more than an hour in the future."""
    now = datetime.now(time_of_day.tzinfo)
    today = datetime.combine(now, time_of_day)
    return (today if today <= now + timedelta(hours=1) else today - timedelta(days=1)).astimezone(UTC)


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
