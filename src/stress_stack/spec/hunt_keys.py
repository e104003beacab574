"""The keys of `hunts`, and the combinations of them that make no sense."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from stress_stack.domain.prose import quote
from stress_stack.spec.errors import ValueProblem
from stress_stack.spec.key_types import (
    AnyCase,
    Duration,
    Flag,
    Line,
    ListOf,
    MappingOf,
    Name,
    Number,
    Seconds,
    Section,
    Text,
    TextOrEmpty,
    VariableName,
    Whole,
)

CALLABLE = r"[^\W\d][\w.]*:[^\W\d][\w.]*"
COUNT = r"(?<!\$)\{count\}"
"""In a generator's line. A shell's own `${count}` is not meant."""
_MOST_SEEDS = 100_000


@dataclass(frozen=True)
class _Pattern(Text):
    meaning: str = "a regular expression"

    def check(self, text: str) -> str:
        try:
            # Python only warns of `[[:digit:]]`, which it does not read as grep does.
            with warnings.catch_warnings(action="error", category=FutureWarning):
                re.compile(super().check(text))
        except (re.error, OverflowError, RecursionError, FutureWarning) as error:
            raise ValueProblem(f" must be {self.meaning}, not {quote(text)}: {error}.") from None
        return text


Command = ListOf[TextOrEmpty]
"""One shell line, or a list of arguments."""
Function = Annotated[str, Text("module:function", CALLABLE)]
Call = Annotated[str, Text("module:function, or file:function", r"([^:\n]+::?)*[^\W\d][\w.]*")]
Pattern = Annotated[str, _Pattern()]
Share = Annotated[float, Number(0, 1)]
Refusal = Annotated[str, Text("an exception's name or an exit status", r"\w+((\.|::?)\w+)*")]


class HuntProfile(Section):
    """A shape of input. Unset keys are as in the built-in profile of that name, or in `full`."""

    max_depth: Annotated[int, Whole(1, 10_000)] | None = Field(
        default=None, description="How deeply rules may nest."
    )
    max_size: Annotated[int, Whole(1, 1_000_000)] | None = Field(
        default=None, description="About how many tokens an input may have."
    )
    weights: MappingOf[Line, Annotated[float, Number()]] = Field(
        default_factory=dict, description="How much likelier a rule or terminal is. 0 bans it."
    )
    repeat: Annotated[float, Number(0, 10_000)] | None = Field(
        default=None, description="The mean length of a list."
    )
    edges: Share | None = Field(default=None, description="How often a token takes an edge value.")
    nesting: Share | None = Field(default=None, description="The pull towards deeper nesting.")
    swarm: Share | None = Field(default=None, description="The share of rules an input leaves out.")
    mangle: Annotated[int, Whole(0, 1000)] | None = Field(
        default=None, description="The most tokens to drop, swap or repeat. Above 0 it is invalid."
    )


class HuntVariant(Section):
    """Another build or way to run. Unset keys are the hunt's own."""

    every: Annotated[int, Whole(1, 10_000)] = Field(
        default=1, description="It runs in every Nth round."
    )
    build: Command = Field(default=(), description="Its build command.")
    run: Command = Field(default=(), description="Its command.")
    call: Call | None = Field(default=None, description="Its function.")
    compare: Command = Field(default=(), description="What it is compared with.")
    variables: MappingOf[VariableName, TextOrEmpty] = Field(
        default_factory=dict, description="More environment variables."
    )


class TriageRule(Section):
    """What to make of a failure. The first rule that matches counts."""

    match: Pattern = Field(description="Searched for in the failure's kind, title and report.")
    category: Name | None = Field(default=None, description="Its category. If unset, its kind.")
    fault: AnyCase[Literal["target", "generator", "none"]] = Field(
        default="target", description="Whose fault it is. `none` ignores it."
    )


class HuntKeys(Section):
    """A search for new bugs."""

    call: Call | None = Field(
        default=None, description="The function to try, or a fuzz target. It is enough by itself."
    )
    samples: ListOf[Line] = Field(
        default=(), description="Globs for more inputs to start from, from the repository's root."
    )
    fuzz_time: Annotated[int, Duration(0, 86400)] = Field(
        default=15, description="How long the engine fuzzes `call` in a round. 0 turns it off."
    )
    grammar: Line | None = Field(
        default=None, description="A Lark file, relative to the spec; or `json`, `toml` or `sql`."
    )
    start: Line = Field(default="start", description="The grammar's rule for a whole input.")
    generator: Command = Field(
        default=(),
        description="Or a command with {seed} and {profile}, that writes a file or folder {out}. "
        "With {count}, it writes that many into the folder {out}.",
    )
    suffix: Annotated[str, Text("an ending such as .json", r"\.[\w.+-]{1,30}")] | None = Field(
        default=None, description="How the name of the input's file ends."
    )
    build: Command = Field(default=(), description="A command that builds the target, offline.")
    takes: AnyCase[Literal["text", "bytes", "path"]] | None = Field(
        default=None,
        description="How a Python function gets the input. If unset, as text, unless its tests or "
        "its code show otherwise. A folder is always a path.",
    )
    arguments: MappingOf[VariableName, TextOrEmpty] = Field(
        default_factory=dict, description="Keyword arguments for `call`, each JSON or else text."
    )
    run: Command = Field(
        default=(), description="Or a command with {file} or {dir}. With neither it reads stdin."
    )
    compare: Command = Field(
        default=(), description="A second function or command, which must give the same answer."
    )
    round_trip: Function | None = Field(
        default=None, description="A Python function that writes what `call` must read back alike."
    )
    crashes_only: Flag = Field(
        default=False, description="Whether a refusal is never a bug, even of valid input."
    )
    variables: MappingOf[VariableName, TextOrEmpty] = Field(
        default_factory=dict, description="Environment variables. Never secrets."
    )
    expected: ListOf[Refusal] = Field(
        default=(),
        description="The exceptions or statuses of a clean refusal. For a command, 1 if unset.",
    )
    patterns: ListOf[Pattern] = Field(default=(), description="Output that is a failure.")
    timeout: Seconds = Field(default=5, description="An input that takes longer is a hang.")
    variants: MappingOf[Name, HuntVariant] = Field(
        default_factory=dict, description="Other builds or ways to run, by name."
    )
    seed: Annotated[int, Whole(0, 2**53)] = Field(default=1, description="The first seed.")
    seeds: Annotated[int, Whole(1, _MOST_SEEDS)] = Field(
        default=200, description="How many inputs a round starts with."
    )
    max_seeds: Annotated[int, Whole(1, 4 * _MOST_SEEDS)] | None = Field(
        default=None, description="The cap on doubling them. If unset, 8 times `seeds`."
    )
    rounds: Annotated[int, Whole(0, 100_000)] = Field(
        default=20, description="How many rounds a run has."
    )
    profiles: MappingOf[Name, HuntProfile] = Field(
        default_factory=dict, description="Changes to the built-in profiles, and new ones."
    )
    weights: MappingOf[Line, Annotated[float, Number()]] = Field(
        default_factory=dict, description="Weights for every profile, the evolved ones included."
    )
    only_profiles: ListOf[Name] = Field(default=(), description="If given, use just these.")
    rules: ListOf[TriageRule] = Field(default=(), description="Categories, and who is at fault.")
    frames: Annotated[int, Whole(1, 20)] = Field(
        default=1, description="How many of the target's top frames tell two crashes apart."
    )
    reduce_timeout: Seconds = Field(default=60, description="The longest to reduce one input.")
    fix: Flag = Field(default=True, description="Whether the `implement` role is asked for fixes.")
    fix_timeout: Seconds = Field(default=15 * 60, description="The longest that one fix may take.")
    evolve_role: Name | None = Field(
        default=None, description="A role that evolves the generator. If unset, profiles evolve."
    )

    @property
    def generates(self) -> bool:
        return bool(self.grammar or self.generator)

    @property
    def makes_batches(self) -> bool:
        return re.search(COUNT, " ".join(self.generator)) is not None


def contradictions(hunt: HuntKeys) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each key that contradicts another: its path below the hunt, and what is wrong."""
    yield from _of_inputs(hunt)
    if bool(hunt.call) == bool(hunt.run):
        yield (), "it needs either a function in `call` or a command in `run`."
    elif hunt.call:
        yield from _compared((), hunt.compare)
        if status := next(filter(str.isdecimal, hunt.expected), None):
            cure = "Name an exception, which is SystemExit if it calls sys.exit."
            yield ("expected",), f"a function has no exit status {status}. {cure}"
    for name, variant in hunt.variants.items():
        if variant.call and variant.run:
            yield ("variants", name), "it can't have both `call` and `run`."
        elif variant.call or (hunt.call and not variant.run):
            yield from _compared(("variants", name), variant.compare)


def _of_inputs(hunt: HuntKeys) -> Iterator[tuple[tuple[str, ...], str]]:
    if hunt.grammar and hunt.generator:
        yield (), "it can't have both a `grammar` and a `generator`."
    is_fuzzed = hunt.call and hunt.fuzz_time
    if (hunt.call or hunt.run) and not (hunt.generates or is_fuzzed):
        cause = "`fuzz_time: 0`" if hunt.call else "`run` in place of `call`"
        yield (), f"with {cause}, it needs either a `grammar` or a `generator`."
    if hunt.samples and not is_fuzzed:
        yield ("samples",), "they are for the engine, which needs `call` and a `fuzz_time`."
    if hunt.round_trip and not (hunt.call and hunt.takes != "path"):
        yield ("round_trip",), "it needs a function in `call` that takes text or bytes."
    if hunt.makes_batches and "{out}" not in " ".join(hunt.generator):
        yield ("generator",), "with {count} it needs {out}, the folder for the inputs."
    if hunt.generator and "{seed}" not in " ".join(hunt.generator):
        yield ("generator",), "it needs {seed}, or every input would be the same."
    if hunt.max_seeds and hunt.max_seeds < hunt.seeds:
        yield ("max_seeds",), f"it can't be less than `seeds`, which is {hunt.seeds}."


def _compared(path: tuple[str, ...], compare: Command) -> Iterator[tuple[tuple[str, ...], str]]:
    if compare and not re.fullmatch(CALLABLE, " ".join(compare)):
        yield (*path, "compare"), "beside `call` it must be module:function too."
