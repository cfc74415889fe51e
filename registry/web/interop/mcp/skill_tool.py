"""One skill as a tool: its definition, and the message that its arguments become."""

from collections.abc import Awaitable, Callable
from typing import Any

from registry.calling.a2a.model import Part
from registry.calling.a2a.reading import JsonObject
from registry.cards.modes import is_json, media_type
from registry.cards.outline import outline
from registry.operations.tools.names import tool_name
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Skill
from registry.web.interop.mcp.files import FILE_SCHEMA, FILES_SCHEMA, file_part, file_parts
from registry.web.interop.mcp.host_schemas import as_arguments, as_one_argument, has_named_fields, is_argument_name

Check = Callable[[JsonObject, Any], Awaitable[list[str]]]  # returns the reasons why a value does not fit a schema

_LONGEST_DESCRIPTION = 1024  # some models' APIs refuse more
_MESSAGE = {"type": "string", "description": "What the agent should do, with all that it needs to know."}
_DATA = {"type": "object", "description": "Structured input, beside the message."}
_WRAPPER = "input"


class SkillTool:
    """A skill as a tool, whose arguments are the properties of the skill's input schema.

    A schema without usable properties becomes the single argument `input`. A skill without a schema takes `message`.
    """

    def __init__(self, skill: Skill) -> None:
        self._skill, schema = skill, skill.input_schema
        self._is_wrapped = schema is not None and not has_named_fields(schema)
        self._takes_files = bool(skill.file_inputs) or any(map(_is_file, skill.input_modes))

    def definition(self, *, may_combine: bool) -> JsonObject:
        skill = self._skill
        description = skill.description or skill.name
        definition = {
            "name": tool_name(skill),
            "title": skill.name,
            "description": description if len(description) <= _LONGEST_DESCRIPTION else description[:1023] + "…",
            "inputSchema": self._input_schema(may_combine),
        }
        if (data := self.data_schema()) is not None:
            # The other fields of a result are the same for every tool.
            # `data` is optional, since a question or a running task has none.
            properties = {"state": {"type": "string"}, "text": {"type": "string"}, "data": data}
            definition["outputSchema"] = {"type": "object", "properties": properties, "required": ["state"]}
        return definition

    def data_schema(self) -> JsonObject | None:
        """Return only the outline of the output schema, because hosts validate results with no time limit."""
        return None if self._skill.output_schema is None else outline(self._skill.output_schema)

    async def parts(self, arguments: JsonObject, check: Check) -> list[Part]:
        skill, arguments = self._skill, dict(arguments)
        files = self._take_files(arguments)
        if skill.input_schema is None:
            return _untyped_parts(arguments, files)
        if self._is_wrapped and arguments.keys() != {_WRAPPER}:
            raise InvalidRequest(f"The arguments are wrong. Give the data as `{_WRAPPER}`, and nothing else.")
        data = arguments[_WRAPPER] if self._is_wrapped else arguments
        require_no_faults(await check(skill.input_schema, data))
        return [Part(data=data, media_type=skill.canonical_input_mode or ""), *files]

    def _input_schema(self, may_combine: bool) -> JsonObject:
        skill = self._skill
        if skill.input_schema is None:
            data = {"data": _DATA} if any(map(is_json, skill.input_modes)) else {}
            schema: JsonObject = {
                "type": "object",
                "properties": {"message": _MESSAGE, **data},
                "required": ["message"],
            }
        elif self._is_wrapped:
            properties = {_WRAPPER: as_one_argument(skill.input_schema)}
            schema = {"type": "object", "properties": properties, "required": [_WRAPPER]}
        else:
            schema = as_arguments(skill.input_schema, may_combine=may_combine)
        if list_name := self._name_of_file_list():
            schema["properties"][list_name] = FILES_SCHEMA
        for argument, file in zip(self._file_arguments(), skill.file_inputs, strict=True):
            described = f"{file.description} {FILE_SCHEMA['description']}".strip()
            schema["properties"][argument] = FILE_SCHEMA | {"description": described}
            if file.required:
                schema["required"] = [*schema.get("required", ()), argument]
        return schema

    def _take_files(self, arguments: JsonObject) -> list[Part]:
        list_name = self._name_of_file_list() or ("files" if self._skill.input_schema is None else "")
        listed = arguments.pop(list_name, None) if list_name else None
        parts = [] if listed is None else file_parts(listed, list_name)
        for argument, file in zip(self._file_arguments(), self._skill.file_inputs, strict=True):
            if (given := arguments.pop(argument, None)) is not None:
                parts.append(file_part(given, argument, stem=file.name))
            elif file.required:
                raise InvalidRequest(f"The arguments are wrong: the file `{argument}` is required.")
        return parts

    def _file_arguments(self) -> list[str]:
        files = enumerate(self._skill.file_inputs, 1)
        return [file.name if is_argument_name(file.name) else f"file_{number}" for number, file in files]

    def _name_of_file_list(self) -> str:
        """Return the name of the argument that lists files, or "" if the skill takes none or names each file itself."""
        if self._skill.file_inputs or not self._takes_files:
            return ""
        taken, name = outline(self._skill.input_schema or {}).get("properties", ()), "files"
        while name in taken:
            name = f"_{name}"
        return name if is_argument_name(name) else ""


def require_no_faults(faults: list[str]) -> None:
    if faults:
        raise InvalidRequest(f"The arguments are wrong: {'; '.join(faults)}.", code="invalid_arguments")


def _untyped_parts(arguments: JsonObject, files: list[Part]) -> list[Part]:
    message, data = arguments.pop("message", ""), arguments.pop("data", None)
    if arguments or not isinstance(message, str) or not (message.strip() or data or files):
        raise InvalidRequest("The arguments are wrong. Give `message`, as text, and if need be `data` and `files`.")
    return [Part(message)] * bool(message.strip()) + [Part(data=data)] * bool(data) + files


def _is_file(mode: str) -> bool:
    return not is_json(mode) and media_type(mode) != "text/plain"
