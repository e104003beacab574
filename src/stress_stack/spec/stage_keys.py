"""The keys of `stages`: one section for each stage of `apply`."""

from typing import Annotated

from pydantic import AfterValidator, Field

from stress_stack.spec.expression_fields import CANDIDATE_FIELDS, TaskSourceName
from stress_stack.spec.key_types import (
    AnyCase,
    Argument,
    Expression,
    Flag,
    FreeText,
    Items,
    Limit,
    Line,
    ListOf,
    MappingOf,
    Name,
    Number,
    Section,
    Text,
    TextOrEmpty,
    Url,
    VariableName,
    Whole,
    Word,
)

_Slug = Annotated[str, Text("owner/name", r"[\w-]+/[\w.-]*[\w-]")]
_Program = Annotated[
    str,
    Text("a name and perhaps a version, such as ruby=3.3", r"[a-z0-9_][\w.+-]*([=<>][\w.*,=<>]+)?"),
]
_Sources = Annotated[
    tuple[AnyCase[TaskSourceName], ...],
    Items(least=1),
    # Naming a source twice does not mine it twice.
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]


class IngestKeys(Section):
    """Where merged pull requests and their issues come from."""

    pulls_file: Line | None = Field(
        default=None, description="A JSON file of pull requests, relative to the spec."
    )
    fetch: Flag | None = Field(
        default=None,
        description="Whether to ask GitHub. If unset: given a token, a GitHub remote and no file.",
    )
    github_repository: _Slug | None = Field(
        default=None, description="Whose pull requests to fetch. The remote `origin` if unset."
    )
    github_api: Url | None = Field(
        default=None, description="GitHub Enterprise's API. In a repository, it needs trust."
    )


class DepsKeys(Section):
    """What is locked and installed."""

    extra: ListOf[Argument] = Field(
        default=(),
        description="Packages that the tests need and the project omits. For Rust, features.",
    )
    toolchain: Word | None = Field(
        default=None, description="The language's version, such as `3.12`. Detected if unset."
    )
    system_packages: ListOf[Word] = Field(
        default=(), description="Operating-system packages to install in the image."
    )
    programs: ListOf[_Program] = Field(
        default=(), description="Programs to lock and install from conda-forge, such as `ruby=3.3`."
    )
    install: FreeText | None = Field(
        default=None,
        description="With `stages.container.command`: a shell command that installs what it needs.",
    )
    index: Url | None = Field(
        default=None,
        description="A private index of Python packages, searched before the public one.",
    )


class ServiceKeys(Section):
    """A server that runs beside the tests, inside their sandbox."""

    name: Annotated[str, Text("one line without a slash", r"[^/\n]*")] = Field(
        description="What logs and errors call it."
    )
    command: FreeText = Field(description="The shell command that starts it.")
    ready: FreeText = Field(description="A shell command that succeeds once it is ready.")


class ContainerKeys(Section):
    """The image, and how the tests are run in it."""

    base_image: Word | None = Field(
        default=None,
        description="Replaces the toolchain's image. In a repository, it needs trust.",
    )
    command: FreeText | None = Field(
        default=None, description="A shell command that runs the tests, in any language."
    )
    junit: ListOf[Line] = Field(
        default=(), description="Globs for the JUnit XML or TAP files that `command` writes."
    )
    test_paths: ListOf[Argument] = Field(
        default=(), description="The test files or folders to run. Detected if empty."
    )
    test_options: ListOf[Line] = Field(
        default=(), description="More arguments for the test framework, one to an item."
    )
    variables: MappingOf[VariableName, TextOrEmpty] = Field(
        default_factory=dict, description="Environment variables for the tests. Never secrets."
    )
    services: ListOf[ServiceKeys] = Field(
        default=(), description="Servers to start before the tests, inside their sandbox."
    )
    min_running: Annotated[float, Number(0, 1)] = Field(
        default=0.5, description="If less of the suite than this passes, stop and say why."
    )


class MineKeys(Section):
    """Where candidates for tasks come from."""

    sources: _Sources = Field(
        default=("history", "release", "feature", "excision"),
        description="The kinds of task to look for.",
    )
    where: Annotated[str, Expression.on(CANDIDATE_FIELDS)] | None = Field(
        default=None, description="Keep only the candidates for which this holds."
    )
    history_limit: Limit = Field(default=60, description="The most history candidates to validate.")
    release_limit: Limit = Field(default=20, description="The most release candidates to validate.")
    feature_limit: Limit = Field(default=40, description="The most feature candidates to validate.")
    excision_limit: Limit = Field(
        default=60, description="The most excision candidates to validate."
    )
    mutation_limit: Limit = Field(
        default=60, description="The most mutation candidates to validate."
    )
    hunt_limit: Limit = Field(default=60, description="The most fixes of hunts to validate.")
    max_lines: Annotated[int, Whole(1, 100_000)] = Field(
        default=3000, description="The most lines of code that a fix may change."
    )
    max_files: Annotated[int, Whole(1, 10_000)] = Field(
        default=60, description="The most source files that a fix may change."
    )
    hide_tests: Flag = Field(
        default=False,
        description="Put no failing test in an input. Only documented functions are then excised.",
    )


class ValidateKeys(Section):
    """How strict the gates are."""

    repeats: Annotated[int, Whole(1, 100)] = Field(
        default=3, description="How many runs must agree on each tree."
    )
    min_strength: Annotated[float, Number(0, 1)] = Field(
        default=0.7, description="The share of sampled mutants that a task's tests must reject."
    )
    mutants: Annotated[int, Whole(0, 1000)] = Field(
        default=8,
        description="How many mutants to sample. A fix of many functions gets up to 3 times this.",
    )
    allow_hard_coding: Flag = Field(
        default=False,
        description="Ship tasks that a table of their visible checks would resolve, and mark them.",
    )


class OptionalStage(Section):
    """A stage that tasks do not depend on."""

    enabled: Flag = Field(default=True, description="Whether the stage runs.")


class TestgenKeys(OptionalStage):
    """Tests written for weakly tested functions."""

    limit: Limit = Field(default=10, description="The most functions to write tests for.")
    role: Name | None = Field(
        default=None, description="A role that proposes tests too, for the same mutation gate."
    )


class ModelStage(Section):
    """A stage that sends the repository's code to the model service."""

    enabled: Flag = Field(
        default=True,
        description="Whether the stage runs. The default counts only after `configure`.",
    )


class EnrichKeys(ModelStage):
    """A summary of each file, and an overview of the repository. It needs a key."""

    limit: Limit = Field(default=200, description="The most files to write cards for.")


class AdjudicateKeys(ModelStage):
    """A model's opinion of each task's difficulty. It needs a key."""

    turns: Annotated[int, Whole(1, 100)] = Field(
        default=8, description="The most calls to the model for one task."
    )


class RewriteKeys(Section):
    """A model's wording of each selected task's statement."""

    role: Name | None = Field(default=None, description="The role that rewrites. Unset: none does.")


class SelectKeys(Section):
    """What does not ship, whatever the gates say."""

    exclude: ListOf[Line] = Field(
        default=(), description="Tasks by their ids, and checks to set aside, as `TASK::TEST`."
    )


class StageKeys(Section):
    """Each stage's own settings."""

    ingest: IngestKeys = IngestKeys()
    deps: DepsKeys = DepsKeys()
    container: ContainerKeys = ContainerKeys()
    mine: MineKeys = MineKeys()
    # BaseModel has a method called `validate`.
    validate_: ValidateKeys = Field(default=ValidateKeys(), alias="validate")
    select: SelectKeys = SelectKeys()
    hygiene: OptionalStage = OptionalStage()
    testgen: TestgenKeys = TestgenKeys()
    index: OptionalStage = OptionalStage()
    enrich: EnrichKeys = EnrichKeys()
    adjudicate: AdjudicateKeys = AdjudicateKeys()
    rewrite: RewriteKeys = RewriteKeys()
