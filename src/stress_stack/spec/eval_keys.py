"""The keys of `eval` and of the stages that ask a model."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from stress_stack.spec.agent_keys import Choice
from stress_stack.spec.fields import TASK_FIELDS
from stress_stack.spec.scalars import Expression, Whole
from stress_stack.spec.section import Dollars, Limit, Line, Name, Seconds, Section


class ModelStage(Section):
    """A stage that sends the repository's code to the model service."""

    enabled: bool = Field(
        default=True,
        description="Whether the stage runs. The default counts only after `configure`.",
    )


class Enrich(ModelStage):
    """A card for each file, and a blueprint of the repository. It needs a key."""

    limit: Limit = Field(default=200, description="The most files to write cards for.")


class Adjudicate(ModelStage):
    """A model's opinion of each task's difficulty. It needs a key."""

    turns: Annotated[int, Whole(1, 100)] = Field(
        default=8, description="The most calls to the model for one task."
    )


class Rewrite(Section):
    """A model's wording of each selected task's statement."""

    role: Name | None = Field(default=None, description="The role that rewrites. Unset: none does.")


class Eval(Section):
    """Which agents are scored on the tasks."""

    attempts: Annotated[int, Whole(1, 1000)] = Field(
        default=1, description="How often each contender tries each task."
    )
    contenders: Mapping[str, Choice] = Field(
        default_factory=dict, description="Those to compare, by name."
    )
    controls: bool = Field(
        default=True, description="Whether `oracle` and `noop` try each task first, once."
    )
    harness_files: tuple[Line, ...] = Field(
        default=(), description="More files or folders that harnesses need in the sandbox."
    )
    where: Annotated[str, Expression.on(TASK_FIELDS)] | None = Field(
        default=None, description="Use only the tasks for which this holds."
    )
    timeout: Seconds = Field(default=30 * 60, description="The longest that an attempt may take.")
    max_cost: Dollars = Field(default=20, description="The budget in dollars for all attempts.")
    network: Literal["proxy", "open"] = Field(
        default="proxy", description="`open` gives contenders the network, and marks the results."
    )
