"""Tracks what a stream has sent of each artifact, as a length and a checksum, so that memory use stays constant.

That is enough to tell whether a later snapshot of the task repeats an artifact, continues it or rewrites it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from msgspec import Raw, json
from msgspec.structs import replace

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.fold import unused_artifact_id
from registry.calling.a2a.model import Artifact, ArtifactUpdate, Part

_MOST_ARTIFACTS = 10_000
_LONGEST_ID = 256  # a longer id is not kept, so its artifact cannot be withdrawn
_MOST_BYTES_TO_DECODE = 65_536


class _Sent(NamedTuple):
    id: str
    length: int = 0
    checksum: int = 0

    def plus(self, content: bytes) -> "_Sent":
        return _Sent(self.id, self.length + len(content), crc32(content, self.checksum))


class SentArtifacts:
    def __init__(self) -> None:
        self._sent: dict[int, _Sent] = {}  # by the hash of each id, least recently changed first
        self._count, self._newest_id = 0, ""

    def __bool__(self) -> bool:
        return any(sent.length for sent in self._sent.values())

    def note(self, update: ArtifactUpdate) -> ArtifactUpdate:
        """Record an update. Return it as strict clients need it: with an id, and appending only to a known artifact."""
        artifact = update.artifact
        if not artifact.artifact_id:  # it continues the newest artifact or starts one, as in `Fold`
            is_new = not (update.append and self._sent)
            id = unused_artifact_id("", self._count, lambda id: hash(id) in self._sent) if is_new else self._newest_id
            artifact = replace(artifact, artifact_id=id)
        id, content = artifact.artifact_id, b"".join(map(_content, artifact.parts))
        sent = self._sent.pop(hash(id), None)
        if not sent:
            self._count, self._newest_id = self._count + 1, id
        # An empty last chunk only marks the end.
        appends = bool(sent) and (update.append or (update.last_chunk and not content))
        self._sent[hash(id)] = (sent if sent and appends else _Sent(id * (len(id) <= _LONGEST_ID))).plus(content)
        if len(self._sent) > _MOST_ARTIFACTS:
            del self._sent[next(iter(self._sent))]
        return replace(update, artifact=artifact, append=appends)

    def corrections(self, artifacts: Sequence[Artifact], *, withdraws: bool) -> Iterator[ArtifactUpdate]:
        """Yield the updates that turn what was sent into these artifacts.

        With `withdraws`, empty any other artifact.
        """
        unmatched = dict(self._sent)
        by_content = {sent[1:]: key for key, sent in unmatched.items()}
        for artifact in artifacts:
            contents = [*map(_content, artifact.parts)]
            whole = _Sent("").plus(b"".join(contents))
            if sent := unmatched.pop(hash(artifact.artifact_id), None):
                if sent[1:] != whole[1:]:
                    rest = _rest(artifact.parts, contents, sent)
                    yield ArtifactUpdate("", "", replace(artifact, parts=rest or artifact.parts), append=bool(rest))
            elif not unmatched.pop(by_content.get(whole[1:], 0), None):  # some agents store it under another id
                yield ArtifactUpdate("", "", artifact)
        for sent in unmatched.values() if withdraws else ():
            if sent.id and sent.length:
                yield ArtifactUpdate("", "", Artifact(sent.id, [Part("")]))


def _rest(parts: Sequence[Part], contents: Sequence[bytes], sent: _Sent) -> list[Part]:
    """Return the parts that follow what was sent, or an empty list if they do not begin with exactly that."""
    if crc32(b"".join(contents)[: sent.length]) != sent.checksum:
        return []
    left = sent.length
    for index, content in enumerate(contents):
        if left < len(content):
            part = replace(parts[index], text=content[left:].decode()) if left else parts[index]
            return [part, *parts[index + 1 :]]
        left -= len(content)
    return []


def _content(part: Part) -> bytes:
    """Return a part's canonical bytes, which do not depend on how text was chunked or how JSON was formatted."""
    if part.text is not None:
        return part.text.encode()
    data = decoded(part.data) if isinstance(part.data, Raw) and len(part.data) <= _MOST_BYTES_TO_DECODE else part.data
    return b"\0" + (part.raw or json.encode(Part(data=data, url=part.url), order="sorted"))
