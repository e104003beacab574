"""`Spec`, the pydantic model of stress.yaml, with its top-level keys and small sections.

The larger sections are in the `*_keys` modules. A key is declared once, as a field with a type from
`key_types`, a default and a description. Validation, errors, `spec set`, the JSON Schema and the
reference all follow from that.
"""

import re
from typing import Annotated, Literal

from pydantic import Field, SerializationInfo, SerializerFunctionWrapHandler, field_serializer

from stress_stack.spec.agent_keys import (
    AgentEnvironment,
    EvalKeys,
    Harness,
    ModelServiceKeys,
    RoleKeys,
    RoutingKeys,
    ServiceKeys,
    Tier,
)
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.spec.key_types import (
    AS_WRITTEN,
    AnyCase,
    Argument,
    Duration,
    Expression,
    Line,
    ListOf,
    MappingOf,
    Name,
    Seconds,
    Section,
    Size,
    Text,
    Whole,
    Word,
)
from stress_stack.spec.stage_keys import StageKeys
from stress_stack.spec.workflow_keys import LessonKeys, MergeGateKeys, ProductKeys, WorkKeys

VERSION = 1
SUMMARY = "targets.json"
"""The file in `output` that sums up a run on several targets."""
OVERRIDES = ("sandbox", "stages", "quotas")
"""The sections whose keys a listed target can set for itself."""

_Rules = ListOf[Annotated[str, Expression()]]
_ADDRESS = r"(tcp|tls)://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):[0-9]{1,5}"
_FOLDER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"


class TargetKeys(Section):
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


class SandboxKeys(Section):
    """Where the target's code runs, and its limits."""

    backend: AnyCase[Literal["auto", "docker", "bubblewrap"]] = Field(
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


class ClusterKeys(Section):
    """Other machines to run the sandboxes on."""

    scheduler: Annotated[str, Text("an address such as tls://host:8786", _ADDRESS)] | None = Field(
        default=None, description="A Dask scheduler. In a repository, it needs trust."
    )
    wait: Seconds = Field(default=120, description="How long to wait while it has no worker.")


class QuotaKeys(Section):
    """How many tasks ship, and their mix."""

    total: Annotated[int | Literal["all"], Whole(1, 100_000, or_word="all")] = Field(
        default=10, description="How many tasks to ship. If too few validate, the exit status is 1."
    )
    require: _Rules = Field(
        default=(), description="Rules that must hold. If one can't, the exit status is 1."
    )
    prefer: _Rules = Field(
        default=(
            'count(source == "history") >= 4',
            "distinct(module) >= 4",
        ),
        description="Rules to meet if the candidates allow. An unmet one is reported.",
    )


class ListedTarget(TargetKeys):
    """One of several repositories."""

    name: Annotated[str, Text("a name of letters, digits, ., - and _", _FOLDER_NAME)] | None = (
        Field(default=None, description="Its folder in `output`. If unset, the project's own name.")
    )
    sandbox: SandboxKeys = Field(
        default=SandboxKeys(), description="Keys of `sandbox` that differ for it."
    )
    stages: StageKeys = Field(
        default=StageKeys(), description="Keys of `stages` that differ for it."
    )
    quotas: QuotaKeys = Field(
        default=QuotaKeys(), description="Keys of `quotas` that differ for it."
    )

    @field_serializer(*OVERRIDES, mode="wrap")
    def _show_only_set_keys(
        self, section: Section, usual: SerializerFunctionWrapHandler, info: SerializationInfo
    ) -> object:
        """The defaults of the other keys do not apply to it, so showing them would mislead."""
        return section.as_written(only_set=True) if info.context == AS_WRITTEN else usual(section)

    @property
    def title(self) -> str:
        """Its `name`, or else the last part of its project's or repository's path."""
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
    target: TargetKeys = TargetKeys()
    targets: ListOf[ListedTarget] = Field(
        default=(), description="Several repositories, in place of `target`."
    )
    output: Line = Field(default="output", description="The output folder, relative to the spec.")
    layout: AnyCase[Literal["full", "compact"]] = Field(
        default="full", description="`compact` keeps trees once, and each task as diffs on them."
    )
    sandbox: SandboxKeys = SandboxKeys()
    cluster: ClusterKeys = ClusterKeys()
    stages: StageKeys = StageKeys()
    quotas: QuotaKeys = QuotaKeys()
    models: ModelServiceKeys = ModelServiceKeys()
    services: MappingOf[Name, ServiceKeys] = Field(
        default_factory=dict, description="Model services, beside the default one."
    )
    harnesses: MappingOf[Name, Harness] = Field(
        default_factory=dict, description="Agents' command lines, beside the built-in ones."
    )
    tiers: MappingOf[Name, Tier] = Field(
        default_factory=dict, description="Named pairs of a harness and a model."
    )
    roles: MappingOf[Name, RoleKeys] = Field(
        default_factory=dict, description="Who does each kind of job."
    )
    routing: RoutingKeys = RoutingKeys()
    agent_environments: MappingOf[Name, AgentEnvironment] = Field(
        default_factory=dict,
        description="Programs that start their agents themselves, beside the built-in ones.",
    )
    eval: EvalKeys = EvalKeys()
    product: ProductKeys = ProductKeys()
    gate: MergeGateKeys = MergeGateKeys()
    work: WorkKeys = WorkKeys()
    lessons: LessonKeys = LessonKeys()
    hunts: MappingOf[Name, HuntKeys] = Field(
        default_factory=dict, description="Searches for new bugs, by name."
    )
