"""How a run ends."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from registry.protocol.errors import RegistryError


class Success(Struct, frozen=True, kw_only=True):
    status: Literal["success"] = "success"
    exit_code: int = 0
    output: Any
    stderr: str


class Failure(Struct, frozen=True, kw_only=True):
    """`error` names the cause. `stderr` is set if the script started, and `exit_code` if it ended by itself."""

    status: Literal["failed"] = "failed"
    error: str
    message: str
    exit_code: int | UnsetType = UNSET
    stderr: str | UnsetType = UNSET


RunResult = Success | Failure


class ScriptError(RegistryError):
    """A card, a task or an argument keeps a script from starting. `path` names the field at fault, if one is."""

    code = "script_error"

    def __init__(self, detail: str, *, code: str, path: str = "") -> None:
        # A path that is not UTF-8 brings surrogates, which no JSON can hold.
        super().__init__(detail.encode(errors="backslashreplace").decode(), code=code)
        self.path = path

    def to_failure(self) -> Failure:
        return Failure(error=self.code, message=self.detail)
