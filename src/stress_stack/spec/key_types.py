"""The types that spec keys are declared with, as pydantic annotations.

YAML never guesses a type here. Every scalar reaches pydantic as text and the key's type converts
it, so `toolchain: 3.10` stays "3.10". Use these types in place of a bare `str`, `bool`, `Literal`,
`tuple` or `Mapping`: they add the spellings that docs/spec.md promises, such as a list of one.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    SerializationInfo,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import quote
from stress_stack.spec.errors import ValueProblem
from stress_stack.spec.expression_fields import Fields, FieldType
from stress_stack.spec.expressions import MAX_LENGTH, ExpressionError, parse_predicate, parse_rule
from stress_stack.store.values import plain

AS_WRITTEN = "as written"
"""The serialization context in which values are spelt as in a spec: `2GiB`, not 2147483648."""

_DECIMAL = r"([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})"


class Section(BaseModel):
    """The base of every mapping with fixed keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_keys_without_value(cls, given: object) -> object:
        """Such a key counts as not set, unless its default is None: then it clears a value."""
        if not isinstance(given, dict) or None not in given.values():
            return given
        fields = cls.model_fields.items()
        skipped = {field.alias or name for name, field in fields if field.default is not None}
        return {k: value for k, value in given.items() if value is not None or k not in skipped}

    def as_written(self, *, only_set: bool = False) -> dict[str, Any]:
        """As JSON data, with the names and spellings of a spec file."""
        values = self.model_dump(by_alias=True, exclude_unset=only_set, context=AS_WRITTEN)
        return {name: plain(value) for name, value in values.items()}


@dataclass(frozen=True)
class Text:
    """Text that matches `pattern`. `meaning` completes the sentence "The key must be ..."."""

    meaning: str = "text"
    pattern: str = ""
    may_be_empty: bool = False

    def check(self, text: str) -> str:
        """Runs before the pattern is tried. Raises ValueProblem."""
        if not text.strip() and not self.may_be_empty:
            raise ValueProblem(" is empty. Give it a value, or remove it.")
        if re.search(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", text):
            raise ValueProblem(f" holds a control character: {quote(text)}.")
        return text

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        # In Python, `$` alone would also match before a final newline.
        pattern = rf"^(?:{self.pattern})$(?!\n)" if self.pattern else None
        return core_schema.no_info_before_validator_function(
            lambda value: self.check(value) if isinstance(value, str) else value,
            core_schema.str_schema(
                pattern=pattern,
                regex_engine="python-re",
                min_length=None if self.may_be_empty else 1,
                coerce_numbers_to_str=True,
            ),
        )

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {**handler(schema), "title": self.meaning}


@dataclass(frozen=True)
class Address(Text):
    """The URL of a server."""

    meaning: str = "an http or https URL without credentials"
    pattern: str = r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[^\s?#]*)?"

    def check(self, text: str) -> str:
        # The usual error quotes the value, which here may hold a password.
        if re.search(r"@(?<!/@)|\?", text):
            raise ValueProblem(
                " must hold no credentials or query. Keep credentials in your environment"
                " or in ~/.netrc."
            )
        return super().check(text)


@dataclass(frozen=True)
class Day(Text):
    """A day of the calendar. It stays text, which sorts as the days do."""

    meaning: str = "a day such as 2026-03-01"
    pattern: str = "[0-9]{4}-[0-9]{2}-[0-9]{2}"

    def check(self, text: str) -> str:
        try:
            return date.fromisoformat(text.strip()).isoformat()
        except ValueError:
            raise ValueProblem(f" must be {self.meaning}, not {quote(text)}.") from None


class AnyJson:
    """A value for another program. Text that JSON would read as a number or a flag becomes one."""

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_after_validator_function(_as_json, core_schema.any_schema())

    def __get_pydantic_json_schema__(self, *_: object) -> JsonSchemaValue:
        return {"title": "any value"}


@dataclass(frozen=True)
class Expression(Text):
    """A condition on `fields` or, with none, a quota rule. It is checked, and stays text."""

    meaning: str = "a rule"
    fields: tuple[tuple[str, FieldType], ...] = ()

    @classmethod
    def on(cls, fields: Fields) -> "Expression":
        return cls("a condition", fields=tuple(fields.items()))

    def check(self, text: str) -> str:
        try:
            if self.fields:
                parse_predicate(text, dict(self.fields))
            else:
                parse_rule(text)
        except ExpressionError as error:
            raise ValueProblem(f": {error.reason}", error.offset) from None
        return text.strip()

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {**super().__get_pydantic_json_schema__(schema, handler), "maxLength": MAX_LENGTH}


@dataclass(frozen=True)
class Whole:
    """A whole number within bounds or, if `or_word` is given, that word."""

    least: int = 0
    most: int = 1_000_000
    or_word: str = ""

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        schema: CoreSchema = core_schema.int_schema(ge=self.least, le=self.most)
        if self.or_word:
            # With a type of its own, the union gives one error and not one for each member.
            members = [schema, core_schema.literal_schema([self.or_word])]
            schema = core_schema.union_schema([*members], custom_error_type="int_parsing")
        return core_schema.no_info_before_validator_function(_plain_digits, schema)


@dataclass(frozen=True)
class Number:
    """A number within bounds."""

    least: float = 0
    most: float = 1_000_000

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.float_schema(ge=self.least, le=self.most, allow_inf_nan=False)


@dataclass(frozen=True)
class _Quantity:
    """An amount with units, held as a whole number of the smallest unit, as a bare number is."""

    least: int
    most: int
    _NOUN: ClassVar[str]
    _SHOWN: ClassVar[Mapping[str, int]]
    _UNITS: ClassVar[Mapping[str, int]]
    _MAX_PARTS: ClassVar[int]

    def read(self, given: object) -> int:
        """Raises ValueProblem."""
        text = str(given)
        if re.fullmatch(self._pattern, text.strip()):
            parts = re.findall(r"([0-9.]+)\s*([a-z]*)", text.lower())
            amount = round(sum(Fraction(size) * self._UNITS.get(unit, 1) for size, unit in parts))
            if self.least <= amount <= self.most:
                return amount
        units = ", ".join(reversed(list(self._SHOWN)))
        raise ValueProblem(f" must be {self._meaning}, not {quote(text)}. The units are {units}.")

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        serializer = core_schema.plain_serializer_function_ser_schema(self._dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(self.read, serialization=serializer)

    def __get_pydantic_json_schema__(self, *_: object) -> JsonSchemaValue:
        bare = {"type": "number", "minimum": self.least, "maximum": self.most}
        return {"title": self._meaning, "anyOf": [text_matching(self._pattern), bare]}

    @property
    def _meaning(self) -> str:
        return f"{self._NOUN} from {self._with_unit(self.least)} to {self._with_unit(self.most)}"

    @property
    def _pattern(self) -> str:
        part = rf"{_DECIMAL}\s*({in_any_case(self._UNITS)})\s*"
        return rf"{_DECIMAL}|({part}){{1,{self._MAX_PARTS}}}"

    def _dump(self, amount: int, info: SerializationInfo) -> int | str:
        return self._with_unit(amount) if info.context == AS_WRITTEN else amount

    def _with_unit(self, amount: int) -> str:
        unit, size = next((unit, size) for unit, size in self._SHOWN.items() if amount % size == 0)
        return f"{amount // size}{unit}"


class Size(_Quantity):
    """A number of bytes."""

    _NOUN = "a size"
    _MAX_PARTS = 1
    _SHOWN: ClassVar = {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1}
    # A lone letter is binary, as it is for Docker.
    _UNITS: ClassVar = {"b": 1} | {
        letter + suffix: base**power
        for power, letter in enumerate("kmgt", 1)
        for suffix, base in (("ib", 1024), ("i", 1024), ("", 1024), ("b", 1000))
    }


class Duration(_Quantity):
    """A number of seconds."""

    _NOUN = "a duration"
    _MAX_PARTS = 4
    _SHOWN: ClassVar = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    _UNITS: ClassVar = {
        name: seconds
        for names, seconds in (
            ("s sec secs second seconds", 1),
            ("m min mins minute minutes", 60),
            ("h hr hrs hour hours", 3600),
            ("d day days", 86400),
        )
        for name in names.split()
    }


@dataclass(frozen=True)
class Items:
    """A list of `least` items or more. One value is a list of one; empty items are skipped."""

    least: int = 0

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        schema = {**handler(source), "min_length": self.least}
        return core_schema.no_info_before_validator_function(_as_list, schema)


class _Entries:
    """A mapping whose names the user chooses. A name without a value is checked, then skipped."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        schema: dict[str, Any] = {**handler(source)}
        schema["values_schema"] = core_schema.nullable_schema(schema["values_schema"])
        return core_schema.no_info_after_validator_function(
            lambda entries: {name: value for name, value in entries.items() if value is not None},
            schema,
        )


def seconds_in(flag: str, text: str | None, most_days: int = 7) -> int | None:
    """The duration that a command's flag was given, if any."""
    try:
        return None if text is None else Duration(1, most_days * 86400).read(text)
    except ValueProblem as problem:
        raise InputError(f"{flag}{problem}") from None


def text_matching(pattern: str) -> JsonSchemaValue:
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$"}


def in_any_case(words: Iterable[str]) -> str:
    """A pattern for the words. JSON Schema's patterns have no flag for ignoring case."""
    return "|".join(
        "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in word) for word in words
    )


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _plain_digits(value: object) -> object:
    """YAML allows underscores anywhere after a number's first digit, and a final point."""
    word = _lower_case(value)
    if isinstance(word, str) and (found := re.fullmatch(r"(\+?[0-9][0-9_]*)\.?0*", word)):
        return found[1].replace("_", "")
    return word


def _as_json(value: object) -> object:
    if isinstance(value, dict):
        return {name: _as_json(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return json.loads(value.lower())
    if re.fullmatch(r"[+-]?[0-9]{1,20}", value):
        return int(value)
    is_number = re.fullmatch(rf"[+-]?{_DECIMAL}([eE][+-]?[0-9]+)?", value)
    return float(value) if is_number and math.isfinite(float(value)) else value


def _as_list(value: object) -> list[object]:
    if isinstance(value, str) and re.fullmatch(r"\w[\w./-]*(, *[\w./-]+)+", value):
        raise ValueProblem(f" is a list. Write it as [{value}].")
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if item is not None]


# With `type` statements, pydantic would give each use of these a definition in the JSON Schema.
_Name = TypeVar("_Name")
_Value = TypeVar("_Value")
ListOf = Annotated[tuple[_Value, ...], Items()]
MappingOf = Annotated[Mapping[_Name, _Value], _Entries()]
AnyCase = Annotated[_Value, BeforeValidator(_lower_case)]
"""For a `Literal` of lower-case words."""

Flag = AnyCase[bool]
Limit = Annotated[int, Whole(0, 100_000)]
Dollars = Annotated[float, Number(0, 1_000_000)]
Seconds = Annotated[int, Duration(1, 7 * 86400)]

FreeText = Annotated[str, Text()]
TextOrEmpty = Annotated[str, Text(may_be_empty=True)]
Line = Annotated[str, Text("one line of text", r"[^\n]*")]
# A dot in a name would make a dotted key ambiguous.
Name = Annotated[str, Text("a name of letters, digits, - and _", r"[A-Za-z0-9_][A-Za-z0-9_-]*")]
VariableName = Annotated[str, Text("a variable's name", r"[A-Za-z_][A-Za-z0-9_]*")]
Url = Annotated[str, Address()]
# These two become a tool's arguments, where a leading dash would make them options.
Word = Annotated[str, Text("a name without spaces or a leading dash", r"[^\s-]\S*")]
Argument = Annotated[str, Text("one line without a leading dash", r"[^\n-][^\n]*")]
