"""Every key of stress.yaml, declared once.

A key is a field with a type, a default and a description. Its type is a `Section`, a
`tuple[T, ...]`, a `Mapping[str, T]` with names of the user's choosing, or a scalar: `bool`, `str`,
`int`, `float`, a `Literal`, or one of those annotated with a class from `scalars`. Any may be
`| None`. Loading, errors, editing, the JSON Schema and the reference all follow from it.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from stress_stack.spec.agent_keys import AgentEnvironment, Harness, Models, Role, Routing, Tier
from stress_stack.spec.cluster_keys import Cluster
from stress_stack.spec.eval_keys import Adjudicate, Enrich, Eval, Rewrite
from stress_stack.spec.fields import CANDIDATE_FIELDS, Source
from stress_stack.spec.gate_keys import Gate, Product
from stress_stack.spec.hunt_keys import Hunt
from stress_stack.spec.lesson_keys import Lessons
from stress_stack.spec.scalars import Duration, Expression, Number, Size, Text, Whole
from stress_stack.spec.section import (
    Argument,
    Limit,
    Line,
    Name,
    OptionalStage,
    Overrides,
    Rules,
    Section,
    Slug,
    Url,
    VariableName,
    Word,
)
from stress_stack.spec.work_keys import Work

VERSION = 1
SUMMARY = "targets.json"
_FOLDER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"


class Target(Section):
    """The repository to work on."""

    repo: Argument = Field(default=".", description="A path, relative to the spec, or a git URL.")
    ref: Argument = Field(default="HEAD", description="The branch, tag or commit to start from.")
    project: Line | None = Field(
        default=None, description="The project's folder in the repository. Detected if unset."
    )
    language: Word | None = Field(
        default=None,
        description="The language to make tasks in, such as `python`. Detected if unset.",
    )


class Sandbox(Section):
    """Where the target's code runs, and its limits."""

    backend: Literal["auto", "docker", "bubblewrap"] = Field(
        default="auto", description="`auto` takes Docker when it is usable, else bubblewrap."
    )
    memory: Annotated[int, Size(32 * 2**20, 4 * 2**40)] = Field(
        default=2 * 2**30, description="The most memory that one run may use."
    )
    timeout: Annotated[int, Duration(1, 7 * 86400)] = Field(
        default=15 * 60, description="The longest that one run may take."
    )
    processes: Annotated[int, Whole(8, 1_000_000)] = Field(
        default=512, description="The most processes and threads that one run may have."
    )
    ca_bundle: Line | None = Field(
        default=None,
        description="A file of certificates for downloads. In a repository, it needs trust.",
    )
    build_network: Word | None = Field(
        default=None,
        description="Docker's network for installs, as `host`. In a repository, it needs trust.",
    )


class Ingest(Section):
    """Where merged pull requests and their issues come from."""

    pulls_file: Line | None = Field(
        default=None, description="A JSON file of pull requests, relative to the spec."
    )
    fetch: bool | None = Field(
        default=None,
        description="Whether to ask GitHub. If unset: given a token, a GitHub remote and no file.",
    )
    github_repository: Slug | None = Field(
        default=None, description="Whose pull requests to fetch. The remote `origin` if unset."
    )
    github_api: Url | None = Field(
        default=None, description="GitHub Enterprise's API. In a repository, it needs trust."
    )


class Deps(Section):
    """What is locked and installed."""

    extra: tuple[Argument, ...] = Field(
        default=(), description="Packages that the tests need and the project does not declare."
    )
    toolchain: Word | None = Field(
        default=None, description="The language's version, such as `3.12`. Detected if unset."
    )
    system_packages: tuple[Word, ...] = Field(
        default=(), description="Operating-system packages to install in the image."
    )
    index: Url | None = Field(
        default=None, description="A private package index, searched before the public one."
    )


class Service(Section):
    """A server that runs beside the tests, inside their sandbox."""

    name: Annotated[str, Text("one line without a slash", r"[^/\n]*")] = Field(
        description="What logs and errors call it."
    )
    command: str = Field(description="The shell command that starts it.")
    ready: str = Field(description="A shell command that succeeds once it is ready.")


class Container(Section):
    """The image, and how the tests are run in it."""

    base_image: Word | None = Field(
        default=None,
        description="Replaces the toolchain's image. In a repository, it needs trust.",
    )
    test_paths: tuple[Argument, ...] = Field(
        default=(), description="The test files or folders to run. Detected if empty."
    )
    test_options: tuple[Line, ...] = Field(
        default=(), description="More arguments for the test runner, one to an item."
    )
    variables: Mapping[VariableName, Annotated[str, Text(may_be_empty=True)]] = Field(
        default_factory=dict, description="Environment variables for the tests. Never secrets."
    )
    services: tuple[Service, ...] = Field(
        default=(), description="Servers to start before the tests, inside their sandbox."
    )


class Mine(Section):
    """Where candidates for tasks come from."""

    sources: tuple[Source, ...] = Field(
        default=("history", "excision"), min_length=1, description="The kinds of task to look for."
    )
    where: Annotated[str, Expression.on(CANDIDATE_FIELDS)] | None = Field(
        default=None, description="Keep only the candidates for which this holds."
    )
    history_limit: Limit = Field(default=60, description="The most history candidates to validate.")
    excision_limit: Limit = Field(
        default=60, description="The most excision candidates to validate."
    )
    mutation_limit: Limit = Field(
        default=60, description="The most mutation candidates to validate."
    )
    hunt_limit: Limit = Field(default=60, description="The most fixes of hunts to validate.")
    hide_tests: bool = Field(
        default=False,
        description="Hide an excision task's tests. Only documented functions then qualify.",
    )


class Validate(Section):
    """How strict the gates are."""

    repeats: Annotated[int, Whole(1, 100)] = Field(
        default=3, description="How many runs must agree on each tree."
    )
    min_strength: Annotated[float, Number(0, 1)] = Field(
        default=0.7, description="The share of sampled mutants that a task's tests must reject."
    )
    mutants: Annotated[int, Whole(0, 1000)] = Field(
        default=8, description="How many mutants of the changed lines to sample."
    )


class Testgen(OptionalStage):
    """Tests written for weakly tested functions."""

    limit: Limit = Field(default=10, description="The most functions to write tests for.")
    role: Name | None = Field(
        default=None, description="A role that proposes tests too, for the same mutation gate."
    )


class Stages(Section):
    """Each stage's own settings."""

    ingest: Ingest = Ingest()
    deps: Deps = Deps()
    container: Container = Container()
    mine: Mine = Mine()
    # BaseModel has a method called `validate`.
    validate_: Validate = Field(default=Validate(), alias="validate")
    hygiene: OptionalStage = OptionalStage()
    testgen: Testgen = Testgen()
    index: OptionalStage = OptionalStage()
    enrich: Enrich = Enrich()
    adjudicate: Adjudicate = Adjudicate()
    rewrite: Rewrite = Rewrite()


class Quotas(Section):
    """How many tasks ship, and their mix."""

    total: Annotated[int | Literal["all"], Whole(1, 100_000, or_word="all")] = Field(
        default=10, description="How many tasks to ship. If too few validate, the exit status is 1."
    )
    require: Rules = Field(
        default=(), description="Rules that must hold. If one can't, the exit status is 1."
    )
    prefer: Rules = Field(
        default=(
            'count(source == "history") >= 4',
            'count(source == "excision") >= 2',
            "distinct(module) >= 4",
        ),
        description="Rules to meet if the candidates allow. An unmet one is reported.",
    )


class ListedTarget(Target):
    """One of several repositories."""

    name: Annotated[str, Text("a name of letters, digits, ., - and _", _FOLDER_NAME)] | None = (
        Field(default=None, description="Its folder in `output`. If unset, the project's own name.")
    )
    sandbox: Annotated[Sandbox, Overrides] = Field(
        default=Sandbox(), description="Keys of `sandbox` that differ for it."
    )
    stages: Annotated[Stages, Overrides] = Field(
        default=Stages(), description="Keys of `stages` that differ for it."
    )
    quotas: Annotated[Quotas, Overrides] = Field(
        default=Quotas(), description="Keys of `quotas` that differ for it."
    )

    @property
    def title(self) -> str:
        parts = re.split(r"[/:\\]", f"{self.repo}/{self.project or ''}")
        names = (
            re.sub(r"[^\w.-]", "-", p.removesuffix(".git"), flags=re.ASCII) for p in parts[::-1]
        )
        return self.name or next(filter(None, (name.strip(".-")[:100] for name in names)), "root")


class Spec(Section):
    """What stress-stack builds from a repository."""

    version: Annotated[int, Whole(VERSION, VERSION)] = Field(
        default=VERSION, description="The version of this format. Required in stress.yaml."
    )
    target: Target = Target()
    targets: tuple[ListedTarget, ...] = Field(
        default=(), description="Several repositories, in place of `target`."
    )
    output: Line = Field(default="output", description="The output folder, relative to the spec.")
    layout: Literal["full", "compact"] = Field(
        default="full", description="`compact` keeps trees once, and each task as diffs on them."
    )
    sandbox: Sandbox = Sandbox()
    cluster: Cluster = Cluster()
    stages: Stages = Stages()
    quotas: Quotas = Quotas()
    models: Models = Models()
    harnesses: Mapping[str, Harness] = Field(
        default_factory=dict, description="Agents' command lines, beside the built-in ones."
    )
    tiers: Mapping[str, Tier] = Field(
        default_factory=dict, description="Named pairs of a harness and a model."
    )
    roles: Mapping[str, Role] = Field(
        default_factory=dict, description="Who does each kind of job."
    )
    routing: Routing = Routing()
    agent_environments: Mapping[str, AgentEnvironment] = Field(
        default_factory=dict,
        description="Programs that start their agents themselves, beside the built-in ones.",
    )
    eval: Eval = Eval()
    product: Product = Product()
    gate: Gate = Gate()
    work: Work = Work()
    lessons: Lessons = Lessons()
    hunts: Mapping[str, Hunt] = Field(
        default_factory=dict, description="Searches for new bugs, by name."
    )

    @field_validator("targets")
    @classmethod
    def _check_targets(
        cls, targets: tuple[ListedTarget, ...], known: ValidationInfo
    ) -> tuple[ListedTarget, ...]:
        if targets and known.data.get("target", Target()) != Target():
            raise ValueError("it takes the place of `target`. Keep one of them.")
        # Some file systems ignore case.
        names = Counter([SUMMARY, *(entry.title.lower() for entry in targets)])
        for name in (name for name, count in names.items() if count > 1):
            raise ValueError(f'two things would be written to "{name}". Give a target a `name`.')
        return targets
