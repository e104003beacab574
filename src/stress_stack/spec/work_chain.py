"""Work out a playbook's chain of steps from the keys of `work`, and find mistakes in it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import cast, get_args

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.workflow_keys import (
    PUSH,
    BuiltInPlaybook,
    Playbook,
    StepKind,
    WorkKeys,
    WorkStep,
)

_BUILT_IN: Mapping[str, StepKind] = {
    **{kind: kind for kind in ("recon", "plan", "implement", "gate", "review", "pr")},
    **dict.fromkeys(("reproduce", "pin", "baseline"), "prepare"),
}
_OWN_STEP = {"bug": "reproduce", "refactor": "pin", "performance": "baseline"}
_ROLES = {"plan": "plan", "prepare": "implement", "implement": "implement", "review": "review"}
JUDGES = ("gate", "review")

type Mistake = tuple[tuple[str, ...], str, str]
"""The key's path below `work`, what is wrong with it, and the value at fault."""


@dataclass(frozen=True)
class ChainStep:
    name: str
    kind: StepKind
    role: str | None
    command: str | None
    instructions: str
    on_fail: str
    retries: int
    timeout: int | None


@dataclass(frozen=True)
class Chain:
    playbook: str
    method: BuiltInPlaybook
    """The built-in playbook whose rules it follows."""
    steps: tuple[ChainStep, ...]
    stops: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [step.name for step in self.steps]

    def named(self, name: str) -> ChainStep:
        return self.steps[self.names.index(name)]

    def of_kind(self, *kinds: str) -> list[ChainStep]:
        return [step for step in self.steps if step.kind in kinds]


def playbook_names(work: WorkKeys) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*get_args(BuiltInPlaybook), *work.playbooks)))


def chain_of(work: WorkKeys, playbook: str | None = None) -> Chain:
    name = playbook or work.playbook
    if name not in playbook_names(work):
        advice = did_you_mean(name, playbook_names(work))
        raise InputError(f"There is no playbook {quote(name)}.", advice)
    playbook_keys = work.playbooks.get(name, Playbook())
    method = playbook_keys.like or cast(
        "BuiltInPlaybook", name if name in get_args(BuiltInPlaybook) else "feature"
    )
    steps: list[ChainStep] = []
    for step in _order(work, playbook_keys, method):
        steps.append(_step(work, playbook_keys, method, step, steps))
    wanted = work.approve if playbook_keys.approve is None else playbook_keys.approve
    stops = [PUSH if step.kind == "pr" else step.name for step in steps]
    return Chain(name, method, tuple(steps), tuple(stop for stop in stops if stop in wanted))


def _order(work: WorkKeys, playbook_keys: Playbook, method: BuiltInPlaybook) -> list[str]:
    names = list(playbook_keys.chain or work.chain)
    own = _OWN_STEP.get(method)
    if own and own not in names and "implement" in names:
        names.insert(names.index("implement"), own)
    # The loop also visits what it inserts, so a step may come after another inserted one.
    for at, name in enumerate(names, 1):
        names[at:at] = [n for n, s in work.steps.items() if s.after == name and n not in names]
    return [name for name in names if work.steps.get(name, WorkStep()).enabled]


def _step(
    work: WorkKeys,
    playbook_keys: Playbook,
    method: BuiltInPlaybook,
    name: str,
    earlier: list[ChainStep],
) -> ChainStep:
    keys = work.steps.get(name, WorkStep())
    kind: StepKind = _BUILT_IN.get(name) or keys.like or ("command" if keys.command else "role")
    scout = "investigate" if method in ("bug", "performance") else "scout"
    role = None if keys.command else keys.role or (_ROLES | {"recon": scout}).get(kind)
    writers = [step.name for step in earlier if step.kind == "implement"]
    back = writers[-1] if writers and kind != "implement" else name
    said = "\n\n".join(filter(None, (keys.instructions, playbook_keys.instructions.get(name))))
    on_fail = keys.on_fail or back
    return ChainStep(name, kind, role, keys.command, said, on_fail, keys.retries, keys.timeout)


def mistakes(work: WorkKeys, roles: Collection[str]) -> list[Mistake]:
    found = list(_unknown_names(work, roles))
    for name in () if found else playbook_names(work):
        playbook_keys = work.playbooks.get(name, Playbook())
        place = ("playbooks", name, "chain") if playbook_keys.chain else ("chain",)
        found += _wrong_order(chain_of(work, name), place)
    return list(dict.fromkeys(found))


def _unknown_names(work: WorkKeys, roles: Collection[str]) -> Iterator[Mistake]:
    steps = [*_BUILT_IN, *work.steps]
    stops = [*(name for name in steps if name != "pr"), PUSH]
    books = playbook_names(work)
    uses: list[tuple[tuple[str, ...], str, Collection[str | None], Collection[str]]] = [
        (("playbook",), "playbook", [work.playbook], books),
        (("chain",), "step", work.chain, steps),
        (("approve",), "stop", work.approve, stops),
        (("confirm_role",), "role", [work.confirm_role], roles),
        (("overnight", "approve"), "stop", work.overnight.approve, stops),
        (("overnight", "merge_playbooks"), "playbook", work.overnight.merge_playbooks, books),
    ]
    for name, playbook_keys in work.playbooks.items():
        uses.append((("playbooks", name, "chain"), "step", playbook_keys.chain, steps))
        uses.append((("playbooks", name, "approve"), "stop", playbook_keys.approve or (), stops))
        uses.append(
            (("playbooks", name, "instructions"), "step", playbook_keys.instructions, steps)
        )
    placed = {*_BUILT_IN, *work.chain, *(n for b in work.playbooks.values() for n in b.chain)}
    for name, step in work.steps.items():
        uses.append((("steps", name, "role"), "role", [step.role], roles))
        uses.append((("steps", name, "after"), "step", [step.after], steps))
        uses.append((("steps", name, "on_fail"), "step", [step.on_fail], steps))
        if fault := _step_mistake(name, step, name in placed):
            yield ("steps", name), fault, ""
    for place, noun, given, known in uses:
        for word in given:
            if word is not None and word not in known:
                yield place, f"unknown {noun} {quote(word)}. {did_you_mean(word, known)}", word


def _step_mistake(name: str, step: WorkStep, is_placed: bool) -> str | None:
    if name in (PUSH, "all"):
        return "that name is taken by a stop. Give the step another."
    if step.role and step.command:
        return "it is a role or a command, not both."
    if name in ("gate", "pr") and (step.role or step.command):
        return "stress-stack does this step itself. Add one of your own beside it."
    if name in _BUILT_IN:
        return "a built-in step can't be like another." if step.like else None
    if not (step.role or step.command or step.like):
        return f"it needs a role or a command. {did_you_mean(name, _BUILT_IN)}"
    if step.enabled and not (is_placed or step.after):
        return "no chain has it. List it in one, or give it `after`."
    return None


def _wrong_order(chain: Chain, place: tuple[str, ...]) -> Iterator[Mistake]:
    names, kinds = chain.names, [step.kind for step in chain.steps]
    ranks = {"recon": 0, "plan": 1, "prepare": 2, "implement": 3, "gate": 4, "review": 4, "pr": 5}
    order = [ranks[kind] for kind in kinds if kind in ranks]
    if not names or len(set(names)) < len(names):
        yield place, "it needs at least one step, and none twice.", ""
    elif order != sorted(order) or "pr" in kinds[:-1]:
        yield place, "its order must be recon, plan, implement, gate and review, and pr last.", ""
    elif "pr" in kinds and not set(JUDGES) <= set(kinds):
        yield place, "a push needs a gate and a review before `pr`.", ""
    for at, step in enumerate(chain.steps):
        if step.on_fail not in names[: at + 1]:
            yield ("steps", step.name, "on_fail"), "it must be a step that is no later.", ""
        if step.kind == "prepare" and step.name != _OWN_STEP.get(chain.method):
            yield place, f"`{step.name}` belongs to another playbook, which adds it.", step.name
