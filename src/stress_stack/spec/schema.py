"""The spec's JSON Schema, which pydantic writes, and the description of each key that it gives.

There are two forms. `json_schema` is for editors, and accepts every spelling that the loader does.
The plain form has one type for each key; errors, `spec set` and the reference read it through
`DeclaredKey`. Writing either takes some 50 ms, so a valid spec is loaded without them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from stress_stack.domain.errors import SpecError
from stress_stack.domain.prose import did_you_mean, nearest, quote
from stress_stack.spec.key_types import in_any_case, text_matching
from stress_stack.spec.top_level_keys import OVERRIDES, Spec

KeyPath = tuple[str, ...]

_NULL = {"type": "null"}
_FLAG_WORDS = ("true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0")


def json_schema() -> JsonSchemaValue:
    """Accepts every stress.yaml that the loader does. Only the loader checks expressions."""
    schema = Spec.model_json_schema(schema_generator=_EditorSchema)
    # The model has a default version, since only the project's own file needs the key.
    schema["properties"]["version"]["not"] = _NULL
    dialect = _EditorSchema.schema_dialect
    return {"$schema": dialect, **schema, "title": "stress.yaml", "required": ["version"]}


@dataclass(frozen=True)
class DeclaredKey:
    """What the schema says of a key, or of a list's item, or of a mapping's names or values."""

    schema: JsonSchemaValue
    definitions: Mapping[str, JsonSchemaValue]
    required: bool = False
    nullable: bool = False

    @property
    def help(self) -> str:
        return str(self.schema.get("description", ""))

    @property
    def default(self) -> object:
        return self.schema.get("default")

    @property
    def label(self) -> str:
        """What a valid value is, worded to follow "must be"."""
        if self.item:
            return f"a list; each {self.item.label}"
        if self.entries:
            return f"a mapping of {self.entries[0].label} to {self.entries[1].label}"
        return "a mapping" if self.keys else _scalar_label(self.schema)

    @property
    def choices(self) -> list[str]:
        return list(self.schema.get("enum", ()))

    @property
    def is_text(self) -> bool:
        return self.schema.get("type") == "string" and not self.choices

    @property
    def keys(self) -> dict[str, "DeclaredKey"]:
        """The keys of a section. Empty for anything else."""
        required = self.schema.get("required", ())
        properties = self.schema.get("properties", {})
        return {name: self._part(part, name in required) for name, part in properties.items()}

    @property
    def item(self) -> "DeclaredKey | None":
        """None unless this is a list."""
        return self._part(self.schema["items"]) if "items" in self.schema else None

    @property
    def entries(self) -> "tuple[DeclaredKey, DeclaredKey] | None":
        """The names and the values of a mapping whose names the user chooses."""
        if "propertyNames" not in self.schema:
            return None
        values = self._part(self.schema["additionalProperties"])
        # A name without a value is skipped, and does not clear an earlier layer's.
        return self._part(self.schema["propertyNames"]), DeclaredKey(
            values.schema, self.definitions
        )

    def _part(self, schema: JsonSchemaValue, required: bool = False) -> "DeclaredKey":
        nullable = _NULL in schema.get("anyOf", ())
        if nullable:
            forms = [form for form in schema["anyOf"] if form != _NULL]
            rest = {name: value for name, value in schema.items() if name != "anyOf"}
            schema = (forms[0] if len(forms) == 1 else {"anyOf": forms}) | rest
        if "$ref" in schema:
            schema = self.definitions[schema["$ref"].rpartition("/")[2]] | schema
        return DeclaredKey(schema, self.definitions, required, nullable)


@cache
def root_key(kind: Any = Spec) -> DeclaredKey:
    """The whole of a spec, or of another file whose type is made of the same parts."""
    schema = TypeAdapter(kind).json_schema(schema_generator=_PlainSchema)
    return DeclaredKey(schema, schema.get("$defs", {}))


def find_key(dotted: str) -> DeclaredKey:
    """Raises SpecError if there can be no such key."""
    path, key = tuple(dotted.split(".")), root_key()
    for depth, name in enumerate(path):
        if key.entries:
            key = key.entries[1]
        elif name in key.keys:
            key = key.keys[name]
        elif key.keys:
            raise SpecError(unknown_key(key, path[:depth], name))
        else:
            raise SpecError(f"{'.'.join(path[:depth])} is one value; it has no key {quote(name)}.")
    return key


def declared_keys(
    key: DeclaredKey | None = None, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, DeclaredKey]]:
    """Every key, sections included. In a path, `<name>` is the user's name and `[]` any item."""
    key = key or root_key()
    if key.entries:
        yield from declared_keys(key.entries[1], (*path, "<name>"))
    elif key.item:
        yield from declared_keys(key.item, (*path[:-1], path[-1] + "[]"))
    elif not is_override(path):
        for name, inner in key.keys.items():
            yield (*path, name), inner
            yield from declared_keys(inner, (*path, name))


def is_override(path: KeyPath) -> bool:
    """Whether this section of a listed target only repeats the keys of a top-level one."""
    return path in [("targets[]", name) for name in OVERRIDES]


def unknown_key(section: DeclaredKey, path: KeyPath, name: str) -> str:
    """The error for a key that the section at `path` lacks, with what was probably meant."""
    place = ".".join(path)
    first, dot, rest = name.partition(".")
    homes = [".".join(at[:-1]) for at, _ in declared_keys() if at[-1] == name]
    homes = [home for home in homes if home not in (place, "targets[]")]
    if dot and first in section.keys:
        advice = f'Write "{rest}" on its own line, indented under "{first}:".'
    elif len(homes) == 1 and not nearest(name, section.keys):
        advice = f"It belongs {'in ' + homes[0] if homes[0] else 'at the top level'}."
    else:
        advice = did_you_mean(name, section.keys)
    return f"unknown key {quote(name)}{place and ' in ' + place}. {advice}"


def either(choices: list[str] | tuple[str, ...]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def _scalar_label(schema: JsonSchemaValue) -> str:
    match schema:
        case {"title": str(meaning)}:
            return meaning
        case {"anyOf": forms}:
            return ", or ".join(map(_scalar_label, forms))
        case {"enum": choices}:
            return either(choices)
        case {"const": word}:
            return str(word)
        case {"minimum": least, "maximum": most} if least == most:
            return str(least)
        case {"type": "integer", "minimum": least, "maximum": most}:
            return f"a whole number from {least} to {most}"
        case {"type": "number", "minimum": least, "maximum": most}:
            return f"a number from {least:.15g} to {most:.15g}"
        case {"type": "boolean"}:
            return "true or false"
    return "text"


class _PlainSchema(GenerateJsonSchema):
    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        """Keys stay in the order of their declaration."""
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title is kept for what a value must be, so none is made up from a field's name."""
        return False

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """pydantic's own uses `patternProperties`, which lets every other name through."""
        return {
            "type": "object",
            "propertyNames": self.generate_inner(schema["keys_schema"]),
            "additionalProperties": self.generate_inner(schema["values_schema"]),
        }

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Defaults are spelt as in a spec. A section has none: its keys have their own."""
        section = super().model_schema(schema)
        defaults = schema["cls"].model_construct().as_written()
        for name, key in section["properties"].items():
            key.pop("default", None)
            if name in defaults and not (defaults[name] and isinstance(defaults[name], dict)):
                key["default"] = defaults[name]
        return section


class _EditorSchema(_PlainSchema):
    """An editor's YAML reader guesses types, and the loader takes more spellings than JSON has."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [{"enum": [True, False, 0, 1]}, text_matching(in_any_case(_FLAG_WORDS))]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), text_matching(r"[-+]?[0-9_]+(\.0*)?")]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        spelt = text_matching(r"[-+]?[0-9_.]+([eE][-+]?[0-9_]+)?")
        return {"anyOf": [super().float_schema(schema), spelt]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        words = schema["expected"]
        return {"anyOf": [{"enum": list(words)}, text_matching(in_any_case(words))]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        array = super().tuple_schema(schema)
        item = array["items"]
        return {"anyOf": [{**array, "items": {"anyOf": [item, _NULL]}}, item]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Any key that has a default may be left without a value."""
        return self.get_union_of_schemas([self.generate_inner(schema["schema"]), _NULL])
