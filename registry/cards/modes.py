"""Input and output modes, as media types."""

import re
from functools import lru_cache

from registry.cards.fields import Fields, too_long
from registry.cards.problems import quote

_WORDS = {
    word: media_type
    for media_type, words in {
        "text/plain": "text txt string plain plaintext chat",
        "text/markdown": "markdown md",
        "text/html": "html",
        "text/csv": "csv",
        "application/json": "data json form object structured structured-data structured_data",
        "application/octet-stream": "file files binary bytes",
        "application/pdf": "pdf",
        "application/xml": "xml",
        "application/yaml": "yaml",
        "image/*": "image images",
        "image/png": "png",
        "image/jpeg": "jpeg jpg",
        "audio/*": "audio voice",
        "video/*": "video",
        "*/*": "* any",
    }.items()
    for word in words.split()
}
_MEDIA_TYPE = re.compile(r"[\w*][\w!#$&^.+*-]*/[\w*][\w!#$&^.+*-]*", re.ASCII)


def media_type(mode: str) -> str:
    """Return a mode's media type, in lower case and without parameters. An unknown word is returned as it is."""
    essence = mode.partition(";")[0].strip().lower()
    return _WORDS.get(essence, essence)


def is_json(mode: str) -> bool:
    return media_type(mode).endswith(("/json", "+json"))


def mode_matches(wanted: str, offered: str) -> bool:
    """Whether two modes have a media type in common. Either may be a wildcard such as `image/*`."""
    wanted_type, _, wanted_subtype = media_type(wanted).partition("/")
    offered_type, _, offered_subtype = media_type(offered).partition("/")
    return _overlap(wanted_type, offered_type) and _overlap(wanted_subtype, offered_subtype)


def _overlap(one: str, other: str) -> bool:
    return one == other or "*" in (one, other)


def read_modes(fields: Fields, key: str) -> tuple[str, ...]:
    if not fields.has(key):
        return ()
    modes, fault = _convert(fields.labels(key))
    if fault:
        fields.warn("mode_not_media_type", key, fault, "Use media types such as text/plain or application/json")
    return modes


@lru_cache(maxsize=256)  # nearly every skill repeats one of a few lists
def _convert(written: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    modes, fault = [], ""
    for mode in written:
        essence, semicolon, parameters = mode.partition(";")
        converted = media_type(essence)
        if not fault and not _MEDIA_TYPE.fullmatch(essence.strip()):
            reading = f", and is read as {converted}" if _MEDIA_TYPE.fullmatch(converted) else ""
            fault = f"The mode {quote(mode)} is not a media type{reading}"
        # Parameters stay, for callers: `text/html;profile=mcp-app` is more than HTML.
        if converted and not too_long(converted := converted + semicolon + parameters):
            modes.append(converted)
    return tuple(dict.fromkeys(modes)), fault
