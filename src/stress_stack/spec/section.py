"""What keys are declared with: the base of every section, and the common kinds of value."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from stress_stack.spec.address import Address
from stress_stack.spec.scalars import Duration, Expression, Number, Text, Whole

Line = Annotated[str, Text("one line of text", r"[^\n]*")]
# These become a tool's arguments, where a leading dash would make them options.
Word = Annotated[str, Text("a name without spaces or a leading dash", r"[^\s-]\S*")]
Argument = Annotated[str, Text("one line without a leading dash", r"[^\n-][^\n]*")]
VariableName = Annotated[str, Text("a variable's name", r"[A-Za-z_][A-Za-z0-9_]*")]
Url = Annotated[str, Address()]
Slug = Annotated[str, Text("owner/name", r"[\w-]+/[\w.-]*[\w-]")]
Limit = Annotated[int, Whole(0, 100_000)]
Name = Annotated[str, Text("a name of letters, digits, - and _", r"[A-Za-z0-9_][A-Za-z0-9_-]*")]
AnyText = Annotated[str, Text(may_be_empty=True)]
Seconds = Annotated[int, Duration(1, 7 * 86400)]
Dollars = Annotated[float, Number(0, 1_000_000)]
Rules = tuple[Annotated[str, Expression()], ...]


class Overrides:
    """Marks a section whose keys, where they are set, replace those of its namesake at the top."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)


class OptionalStage(Section):
    """A stage that tasks do not depend on."""

    enabled: bool = Field(default=True, description="Whether the stage runs.")
