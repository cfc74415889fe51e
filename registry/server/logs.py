"""Log lines: events with fields, as JSON or, on a terminal, as text."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from registry.operations.calls import request_id
from registry.settings import Settings

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_CHATTY = ("uvicorn", "alembic", "httpx", "httpx2", "httpcore", "aiosqlite", "mcp", "a2a", "asyncio")


def configure_logging(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if as_text else JsonFormatter())
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
    # It prints a traceback for each connection that an outage breaks. The outage itself is logged once.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage(), **_fields(record)}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value!r}" for name, value in _fields(record).items())
        line = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():<7} {record.getMessage()}{fields}"
        # A card's text must not start a line of its own or steer the terminal.
        line = "".join(character if character.isprintable() else " " for character in line)
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {"request_id": request_id.get(), **vars(record)}
    return {name: value for name, value in fields.items() if name not in _BUILT_IN and value is not None}
