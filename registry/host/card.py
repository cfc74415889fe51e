"""The YAML card that says what a script is."""

import re
import unicodedata
from pathlib import Path
from typing import Any, Literal, cast, get_args

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from registry.documents import Document, Where, read_yaml
from registry.host.documents import CARD
from registry.host.inputs import Input, InputType, convert
from registry.protocol.samples import Sample
from registry.sample_files import read_part

OutputType = Literal["string", "object", "array"]

DEFAULT_TIMEOUT = 30.0
MAX_TIMEOUT = 7 * 86_400

_KEYS = (
    *("name", "version", "description", "schema_version", "entrypoint"),
    *("inputs", "outputs", "requires", "timeout", "tags", "examples", "samples"),
)
_INPUT_KEYS = ("type", "description", "required", "default", "enum")
_TYPE_ALIASES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,200}")
_INPUT_NAME = re.compile(r"\w[\w-]{0,99}")


class ScriptCard(Struct, frozen=True, kw_only=True):
    name: str
    version: str
    description: str
    entrypoint: tuple[str, ...]
    inputs: tuple[Input, ...]
    output_type: OutputType
    requires: tuple[Requirement, ...]
    timeout: float
    tags: tuple[str, ...]
    examples: tuple[str, ...]
    samples: tuple[Sample, ...] | None  # None keeps the samples that the registry has
    project: Path
    ignored: tuple[str, ...]


def read_card(path: Path) -> ScriptCard:
    return _CardReader(read_yaml(path, CARD)).card()


def project_of(path: Path) -> Path:
    """Return the project folder, which is the one above cards/ or tasks/."""
    return path.absolute().parent.resolve().parent


class _CardReader:
    def __init__(self, document: Document) -> None:
        self.document = document

    def card(self) -> ScriptCard:
        if not isinstance(self.document.data, dict):
            raise self.document.fault((), "A card is a mapping with `name: …` and `entrypoint: […]`.")
        if "entrypoint" not in self.document.data:
            if "agent_card_path" in self.document.data:
                complaint = (
                    "This is a task, and a card is needed. Give the file that its `agent_card_path` names. "
                    "Only `run` takes a task, from a .json file."
                )
                raise self.document.fault((), complaint)
            if "skills" in self.document.data:
                complaint = "This is an A2A agent's card, and a script's is needed. `register` takes the agent's URL."
                raise self.document.fault((), complaint)
        fields = self.document.fields((), self.document.data, _KEYS)
        for key, example in (("name", "hello_world"), ("entrypoint", '["python", "agents/hello.py"]')):
            if not fields.get(key):
                raise self.document.fault((key,), f"is missing. Add a line such as `{key}: {example}`.")
        for key in self.document.ignored:
            # An input or its setting that lost its indentation would otherwise vanish without a word.
            item = fields.get(key)
            if key in _INPUT_KEYS or (isinstance(item, dict) and item.keys() & {"required", "default"}):
                raise self.document.fault((key,), "belongs under `inputs` or `outputs`. Indent it.")

        name = self.prose(("name",), fields["name"])
        if not _NAME.fullmatch(name):
            raise self.document.fault(("name",), "must be one line of up to 200 characters.")
        if not re.fullmatch(r"1(\.\d+)*", self.prose(("schema_version",), fields.get("schema_version", "1.0"))):
            raise self.document.fault(("schema_version",), 'is not one that this version reads. Write "1.0".')
        if not isinstance(fields["entrypoint"], list):
            raise self.document.fault(("entrypoint",), 'must be a list, such as ["python", "agents/hello.py"].')

        return ScriptCard(
            name=name,
            version=self.prose(("version",), fields.get("version", "")),
            description=self.prose(("description",), fields.get("description", "")),
            entrypoint=self.texts("entrypoint", fields),
            inputs=self.inputs(fields.get("inputs") or {}),
            output_type=self.output_type(fields.get("outputs")),
            requires=tuple(self.requirement(*item) for item in enumerate(self.texts("requires", fields))),
            timeout=self.timeout(fields.get("timeout", DEFAULT_TIMEOUT)),
            tags=self.texts("tags", fields),
            examples=self.texts("examples", fields),
            samples=read_part(self.document, ("samples",), fields["samples"]) if "samples" in fields else None,
            project=project_of(self.document.path),
            ignored=tuple(self.document.ignored),
        )

    def inputs(self, declarations: Any) -> tuple[Input, ...]:
        if not isinstance(declarations, dict):
            raise self.document.fault(("inputs",), "must map each input's name to its `type` and `description`.")
        by_flag: dict[str, Input] = {}
        for name, declaration in declarations.items():
            declared = self.input(name, declaration)
            if by_flag.setdefault(declared.flag, declared) is not declared:
                raise self.document.fault(("inputs", name), f"is a second input for {declared.flag}. Rename it.")
        return tuple(by_flag.values())

    def input(self, name: str, declaration: Any) -> Input:
        where = ("inputs", name)
        if not _INPUT_NAME.fullmatch(name):
            raise self.document.fault(where, "becomes a flag, so it takes only letters, digits, '_' and '-'.")
        if declaration is None:
            raise self.document.fault(where, "is empty. Indent at least `type: string` below it.")
        fields = self.document.fields(where, declaration, _INPUT_KEYS)
        kind = cast(InputType, self.keyword((*where, "type"), fields.get("type", "string"), get_args(InputType)))
        choices = self.typed((*where, "enum"), fields.get("enum", []), "array")
        declared = Input(
            name=name,
            type=kind,
            description=self.prose((*where, "description"), fields.get("description", "")),
            required=self.typed((*where, "required"), fields.get("required", False), "boolean"),
            enum=tuple(self.typed((*where, "enum", index), choice, kind) for index, choice in enumerate(choices)),
        )
        try:
            return replace(declared, default=declared.accept(fields["default"])) if "default" in fields else declared
        except ValueError as error:
            raise self.document.fault((*where, "default"), str(error)) from None

    def output_type(self, outputs: Any) -> OutputType:
        kind = self.document.fields(("outputs",), outputs, ("type", "description")).get("type", "string")
        return cast(OutputType, self.keyword(("outputs", "type"), kind, get_args(OutputType)))

    def requirement(self, index: int, text: str) -> Requirement:
        text = unicodedata.normalize("NFKC", text)
        # "Python 3.11" and "python==3.11" both mean any 3.11.
        text = re.sub(r"(?i)^python(?:3?\s*==|)\s*(\d+\.\d+)$", r"python==\1.*", text)
        try:
            return Requirement(re.sub(r"(?i)^python3?(?![\w.-])", "python", text))
        except InvalidRequirement:
            raise self.document.fault(("requires", index), 'must read like "numpy>=1.24" or "python>=3.9".') from None

    def timeout(self, value: Any) -> float:
        seconds = self.typed(("timeout",), value, "number")
        if not 0 < seconds <= MAX_TIMEOUT:
            raise self.document.fault(("timeout",), "must be a number of seconds, above 0 and at most a week.")
        return float(seconds)

    def keyword(self, where: Where, value: Any, choices: tuple[str, ...]) -> str:
        word = unicodedata.normalize("NFKC", self.prose(where, value)).lower()
        word = _TYPE_ALIASES.get(word, word)
        if word not in choices:
            raise self.document.fault(where, f"must be one of {', '.join(choices)}, not {value!r}.")
        return word

    def texts(self, key: str, fields: dict[str, Any]) -> tuple[str, ...]:
        items = fields.get(key, [])
        if not isinstance(items, list):
            raise self.document.fault((key,), "must be a list: write [first, second], or a `- item` on each line.")
        return tuple(self.text((key, index), item) for index, item in enumerate(items))

    def prose(self, where: Where, value: Any) -> str:
        return unicodedata.normalize("NFC", self.text(where, value)).strip()

    def text(self, where: Where, value: Any) -> str:
        if not isinstance(value, str):
            raise self.document.fault(where, "must be text. Put it in quotes.")
        return value

    def typed(self, where: Where, value: Any, kind: InputType) -> Any:
        try:
            return convert(value, kind)
        except ValueError as error:
            raise self.document.fault(where, str(error)) from None
