"""A sample: a message that an agent's owner declares safe to send, with what the answer must hold."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json, to_builtins

SAMPLE_MARK = "agent-registry/sample"  # a key in the metadata of each sample's message

ExpectedState = Literal["completed", "input-required", "auth-required", "rejected", "failed", "canceled"]
ProofKind = Literal["probe", "call", "sample"]

_Text = Annotated[str, Meta(min_length=1)]
_Data = dict[str, Any] | list[Any]


class Expectation(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the answer to a sample must hold."""

    contains: Annotated[
        _Text | Annotated[tuple[_Text, ...], Meta(min_length=1, max_length=50)] | None,
        Meta(description="A text, or a list of which one must appear. Case is ignored."),
    ] = None
    data: Annotated[_Data | None, Meta(description="A subset of the reply's data.")] = None
    state: ExpectedState = "completed"


class Sample(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A message that the registry sends to prove that the agent works."""

    send: Annotated[str, Meta(description="The message's text. It may be left out if there is `data`.")] = ""
    data: Annotated[_Data | None, Meta(description="Sent as a data part.")] = None
    expect: Expectation = Expectation()
    every_seconds: Annotated[int, Meta(ge=5, le=30 * 86_400)] = 300
    timeout_seconds: Annotated[int, Meta(ge=0, le=86_400, description="0 is the registry's `--call-timeout`.")] = 0

    def __post_init__(self) -> None:
        if not self.send.strip() and self.data is None:
            raise ValueError("A sample needs a text in `send`, or `data`")


class SampleResult(Struct, frozen=True):
    """How a sample ended when it was last due."""

    outcome: Annotated[str, Meta(description="`passed` or `failed`; or `busy` or `not_sent`, which are neither.")]
    at: datetime
    seconds: float
    reason: Annotated[str | None, Meta(description="Why it did not pass.")] = None
    reply: Annotated[str | None, Meta(description="The start of the agent's answer or error.")] = None


class SampleReport(Struct, frozen=True):
    send: Annotated[str, Meta(description="The message's text or, if it has none, its data as JSON.")]
    expect: dict[str, Any]
    last: SampleResult | None
    next_at: Annotated[datetime | None, Meta(description="Unset while it runs, or the agent does not answer.")]

    @classmethod
    def of(cls, sample: Sample, last: SampleResult | None, next_at: datetime | None = None) -> "SampleReport":
        sent = sample.send.strip() or json.encode(sample.data).decode()
        return cls(sent, {**to_builtins(sample.expect), "state": sample.expect.state}, last, next_at)
