"""The keys of `gate`, `product`, `work` and `lessons`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stress_stack.spec.key_types import (
    AnyCase,
    Flag,
    FreeText,
    Items,
    Line,
    ListOf,
    MappingOf,
    Name,
    Number,
    Seconds,
    Section,
    Text,
    Whole,
    Word,
)

Glob = Annotated[str, Text("a glob without `..` or a leading `!`", r"(?!!|(.*/)?\.\.(/|$))[^\n]*")]


def _all_or_none(globs: tuple[str, ...]) -> tuple[str, ...]:
    """`true` stands for all paths and `false` for none: nobody means a file of that name."""
    word = globs[0].lower() if len(globs) == 1 else ""
    return ("**",) if word in ("true", "yes") else () if word in ("false", "no") else globs


class MergeGateKeys(Section):
    """What a change must pass. Only the base branch's stress.yaml counts."""

    verify: ListOf[FreeText] = Field(
        default=(), description="Shell commands that must all succeed, run in the spec's folder."
    )
    protected: ListOf[Glob] = Field(
        default=(), description="Files that no change may edit, delete or add, as globs."
    )
    allow_additions: Annotated[ListOf[Glob], AfterValidator(_all_or_none)] = Field(
        default=(), description="Protected paths where a new file is welcome; `true` for all."
    )
    new_tests: AnyCase[Literal["skip", "report", "require"]] = Field(
        default="skip", description="Whether to show that a change's tests fail on the base."
    )
    timeout: Seconds = Field(
        default=30 * 60, description="The longest that one verify command may take."
    )


class SurfaceKeys(Section):
    """How each part of the product is tested, in words for an agent."""

    code: FreeText | None = Field(default=None, description="Its libraries, services and commands.")
    browser: FreeText | None = Field(default=None, description="Its web pages.")
    mobile: FreeText | None = Field(default=None, description="Its mobile apps.")


class ProductKeys(Section):
    """What the repository is, and how each of its surfaces is tested. Every brief carries it."""

    about: FreeText | None = Field(default=None, description="What the product is, and for whom.")
    surfaces: SurfaceKeys = SurfaceKeys()


StepKind = Literal[
    "recon", "plan", "prepare", "implement", "gate", "review", "pr", "role", "command"
]
BuiltInPlaybook = Literal["feature", "bug", "refactor", "performance", "migration"]

PUSH = "push"
STOPS = ("recon", "plan", "review", PUSH)


class WorkStep(Section):
    """Adjusts a built-in step, or defines one: a role or a command."""

    role: Name | None = Field(default=None, description="The role that gets its brief.")
    command: FreeText | None = Field(
        default=None, description="A shell command in place of a role. It gets the brief on stdin."
    )
    like: AnyCase[Literal["implement", "review"]] | None = Field(
        default=None, description="Makes a step of your own a further one of these."
    )
    after: Name | None = Field(
        default=None, description="Puts it after this step, in each chain that does not list it."
    )
    enabled: Flag = Field(default=True, description="False takes it out of the chain.")
    instructions: FreeText | None = Field(default=None, description="Added to its brief.")
    on_fail: Name | None = Field(
        default=None,
        description="The step to fall back to. If unset: the last `implement` before it, else"
        " itself.",
    )
    retries: Annotated[int, Whole(0, 20)] = Field(
        default=3, description="How often it may fall back before the run is blocked."
    )
    timeout: Seconds | None = Field(
        default=None, description="If unset: its role's, or `routing.timeout`."
    )


class Playbook(Section):
    """Adjusts a built-in playbook, or defines one."""

    like: AnyCase[BuiltInPlaybook] | None = Field(
        default=None, description="The built-in one whose rules it follows. If unset: `feature`."
    )
    chain: ListOf[Name] = Field(default=(), description="In place of `work.chain`.")
    approve: ListOf[Name] | None = Field(default=None, description="In place of `work.approve`.")
    instructions: MappingOf[Name, FreeText] = Field(
        default_factory=dict, description="Added to the brief of each step that is named."
    )


class OvernightKeys(Section):
    """What `work overnight` may do with nobody there."""

    approve: ListOf[Name] = Field(
        default=STOPS, description="The stops that it says yes to. At any other, a run waits."
    )
    merge: AnyCase[Literal["never", "merge", "squash", "rebase"]] = Field(
        default="never", description="How it merges. Only the remote base branch's value counts."
    )
    merge_playbooks: ListOf[Name] = Field(
        default=(), description="If any are listed, only their runs are merged."
    )
    merge_paths: ListOf[Line] = Field(
        default=("**",), description="A change is merged only if each of its paths matches one."
    )
    min_checks: Annotated[int, Whole(0, 1000)] = Field(
        default=1, description="How many checks GitHub must have reported before a merge."
    )
    wait_for_checks: Seconds = Field(
        default=15 * 60, description="How long GitHub's checks may take before a merge."
    )


class WorkKeys(Section):
    """The chain from a request to a pull request."""

    playbook: Name = Field(default="feature", description="The one taken if none is named.")
    chain: Annotated[tuple[Name, ...], Items(least=1)] = Field(
        default=("recon", "plan", "implement", "gate", "review", "pr"),
        description="The steps, in order. A playbook puts its own step before `implement`.",
    )
    approve: ListOf[Name] = Field(
        default=STOPS, description="The steps after which a person must say yes, and `push`."
    )
    steps: MappingOf[Name, WorkStep] = Field(default_factory=dict, description="Steps, by name.")
    playbooks: MappingOf[Name, Playbook] = Field(
        default_factory=dict, description="Playbooks, by name."
    )
    min_score: Annotated[float, Number(0, 10)] = Field(
        default=8, description="The lowest review score, out of 10, that lets a change go on."
    )
    confirm_role: Name | None = Field(
        default=None, description="Confirms Important findings. If unset: the review's own role."
    )
    min_gain: Annotated[float, Number(0, 1000)] = Field(
        default=0.05, description="The share by which `performance` must improve its figure."
    )
    remote: Word = Field(default="origin", description="Where branches are pushed.")
    branch_prefix: Word = Field(default="work/", description="A run's branch is this and its id.")
    worktree: Flag = Field(
        default=False, description="Whether each run gets a worktree, and leaves yours alone."
    )
    draft: Flag = Field(default=False, description="Whether pull requests open as drafts.")
    media: Flag = Field(
        default=True, description="Whether pull requests show the before and after evidence."
    )
    overnight: OvernightKeys = OvernightKeys()


class LessonKeys(Section):
    """What agents are told of earlier mistakes."""

    per_brief: Annotated[int, Whole(0, 1000)] = Field(
        default=20, description="The most accepted lessons in one brief. 0 sends none."
    )
    stale: AnyCase[Literal["mark", "omit"]] = Field(
        default="mark", description="What a brief does with a lesson whose paths have changed."
    )
    cure_after: Annotated[int, Whole(1, 1000)] = Field(
        default=2,
        description="How often a lesson is seen before `lessons encode` proposes a change.",
    )
    role: Name | None = Field(
        default=None,
        description="The role that reflects on transcripts. Unset: `reflect` if any, or `worker`.",
    )
