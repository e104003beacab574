"""The merge gate's rules: reading them from the base, trusting them, and seeing them loosened."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from stress_stack.agents.checkout import checkout_for, spec_path
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.spec import files
from stress_stack.spec.loader import (
    SPEC_NAME,
    SPEC_NAMES,
    LoadedSpec,
    checkout_root,
    file_layer,
    from_layers,
    layer_paths,
    load_nearest,
    nearest_folder,
)
from stress_stack.spec.top_level_keys import Spec
from stress_stack.spec.trust import UntrustedError, require_trust, untrusted
from stress_stack.store.worktrees import branch_of, common_git_folder, files_at, read_at
from stress_stack.workflow.base_branch import BaseBranch, NoBaseError, find_base
from stress_stack.workflow.merge_gate.protected_paths import Protection
from stress_stack.workflow.merge_gate.verdict import FailureKind, MergeFailure

VERIFY = "gate.verify"
_STRICTNESS = ("skip", "report", "require")


class NoGateError(InputError):
    """The base branch has no merge gate, so a pass would mean nothing."""


def load_even_if_broken(file: Path | None, trust: bool) -> LoadedSpec:
    """Loads the spec. If the change broke it, its location is enough to give a verdict."""
    try:
        return load_nearest(file, trust=trust)
    except SpecError:
        path = layer_paths(file, nearest_folder())["project"]
        if not checkout_root(path.parent):
            raise
        return LoadedSpec(Spec(), path.parent, path, {}, trust)


def base_spec(loaded: LoadedSpec, root: Path, base: BaseBranch) -> LoadedSpec:
    """The base branch's nearest spec that has a gate, without any personal layer."""
    place, without_gate = PurePosixPath(spec_path(loaded) or SPEC_NAME), None
    # Parent folders are searched too. Otherwise a change could add a spec to a subfolder, and so
    # have no rules.
    above = (folder / name for folder in place.parents for name in SPEC_NAMES)
    for path in dict.fromkeys((place, *above)):
        if found := _spec_at(root, base, str(path), loaded.vouched):
            if _has_gate(found):
                return found
            without_gate = without_gate or found
    if without_gate:
        return without_gate
    if loaded.file and not checkout_root(loaded.folder):
        # This spec is kept outside the repository, where no change can edit it.
        layer = file_layer("project", files.read(loaded.file))
        return from_layers([layer], root, loaded.file, loaded.vouched)
    raise NoGateError(
        f"{base.label} has no {place}, and the gate takes its rules only from the base branch.",
        f"Run `stress-stack setup`, and get the spec into {base.label} first.",
    )


def other_rules(rules: LoadedSpec, root: Path, base: BaseBranch) -> Iterator[LoadedSpec]:
    """The base's other specs that have a gate.

    They protect their files wherever the gate is run.
    """
    for path in files_at(root, base.commit):
        if PurePosixPath(path).name in SPEC_NAMES and root / path != rules.file:
            with suppress(SpecError):  # it may be a test's sample
                if (found := _spec_at(root, base, path, vouched=False)) and _has_gate(found):
                    yield found


def find_rules(loaded: LoadedSpec, root: Path, name: str | None) -> tuple[BaseBranch, LoadedSpec]:
    """The base and its rules.

    If the remote's base has no gate yet, the local branch's is used, which can only be stricter.
    """
    base = find_base(root, name)
    try:
        return base, _with_gate(loaded, root, base)
    except NoGateError:
        if name is None and base.name not in (base.label, branch_of(root)):
            with suppress(NoGateError, NoBaseError):
                local = find_base(root, base.name)
                return local, _with_gate(loaded, root, local)
        raise


def require_rules(rules: LoadedSpec, base: BaseBranch) -> None:
    if not _has_gate(rules):
        raise NoGateError(
            f"The spec on {base.label} sets neither gate.verify nor gate.protected.",
            f"Run `stress-stack setup`, and get the spec into {base.label} first.",
        )


def lacks_verify(rules: LoadedSpec) -> bool:
    """Whether nothing would test a change.

    An explicit `verify: []` says that it is tested elsewhere.
    """
    gate = rules.spec.gate
    return not (
        gate.verify or rules.origins.get(VERIFY) == "project" or gate.new_tests == "require"
    )


def verify_hint(base: BaseBranch) -> str:
    return (
        f"Run `stress-stack setup`, and get the spec into {base.label} first. "
        "If the gate is only to protect files, write `verify: []` there."
    )


def require_trusted(loaded: LoadedSpec, rules: LoadedSpec, root: Path, base: BaseBranch) -> None:
    """Requires trust in the base's commands.

    Trust in the same commands in the checkout's spec counts.
    """
    if not (rules.spec.gate.verify and untrusted(rules, VERIFY)):
        return
    seen_here = replace(rules, folder=loaded.folder, file=loaded.file)
    if untrusted(seen_here, VERIFY) and untrusted(shared_claim(rules, root), VERIFY):
        commands = "".join(f"\n  {command}" for command in rules.spec.gate.verify)
        raise UntrustedError(
            f"{VERIFY} on {base.label} is not trusted, and runs on this machine:{commands}",
            f"Read it, then run `stress-stack trust --base {base.label}`. In CI, pass --trust.",
        )


def require_work_trusted(loaded: LoadedSpec, *keys: str) -> None:
    """Requires trust in `work`.

    A run may follow the base's `work`, which is trusted separately from the checkout's.
    """
    doubts, home = untrusted(loaded, *keys), checkout_root(loaded.folder)
    is_shared = all(loaded.origins.get(key) != "local" for key in doubts)
    if doubts and not (home and is_shared and not untrusted(shared_claim(loaded, home), *keys)):
        require_trust(loaded, *keys)


def shared_claim(rules: LoadedSpec, root: Path) -> LoadedSpec:
    """The base's `gate.verify` and `work`, to be trusted at a path that all worktrees share."""
    origins = {
        key: layer
        for key, layer in rules.origins.items()
        if layer == "project" and (key == VERIFY or key.startswith("work."))
    }
    file = common_git_folder(root) / rules.folder.relative_to(root) / "base"
    return replace(rules, file=file, origins=origins)


def base_claim(loaded: LoadedSpec, base: str | None) -> tuple[str, LoadedSpec] | None:
    """The base's name and its `shared_claim`, if it needs trust.

    A missing base is an error only if it was named.
    """
    try:
        root = checkout_for(loaded).root
        start, rules = find_rules(loaded, root, base)
    except InputError:
        if base:
            raise
        return None
    shared = shared_claim(rules, root)
    return (start.label, shared) if shared.origins else None


def loosenings(
    rules: LoadedSpec, protection: Protection, root: Path, fork: str, tree: str
) -> list[MergeFailure]:
    """How the change loosens the gate. Once merged, that would apply to later changes."""
    if not (rules.file and rules.file.is_relative_to(root)):
        return []
    path = rules.file.relative_to(root).as_posix()
    before, after = read_at(root, fork, path), read_at(root, tree, path)
    if after == before:
        return []
    if after is None:
        return [MergeFailure(FailureKind.SPEC, path, "the change deletes the gate's rules")]

    def parsed(content: bytes) -> Spec:
        return from_layers([file_layer("project", files.decode(path, content))], root, None).spec

    try:
        new = parsed(after).gate
    except SpecError as error:
        return [MergeFailure(FailureKind.SPEC, path, f"the change breaks it\n{error.cause}")]
    try:
        old = parsed(before).gate if before else rules.spec.gate
    except SpecError:
        old = rules.spec.gate
    now = rules.spec.gate
    found = [
        f"drops `{item}` from gate.{key}"
        for key in ("verify", "protected")
        for item in getattr(old, key)
        if item in getattr(now, key) and item not in getattr(new, key)
    ]
    allowed = {*old.allow_additions, *now.allow_additions}
    found += [
        f"allows additions to `{glob}`"
        for glob in new.allow_additions
        if glob not in allowed and protection.may_reach(glob)
    ]
    rank = _STRICTNESS.index
    if rank(new.new_tests) < min(rank(old.new_tests), rank(now.new_tests)):
        found.append(f"lowers gate.new_tests to {new.new_tests}")
    return [
        MergeFailure(FailureKind.SPEC, path, f"the change loosens the gate: it {how}")
        for how in found
    ]


def _spec_at(root: Path, base: BaseBranch, path: str, vouched: bool) -> LoadedSpec | None:
    if (content := read_at(root, base.commit, path)) is None:
        return None
    layer = file_layer("project", files.decode(f"{base.label}:{path}", content))
    return from_layers([layer], (root / path).parent, root / path, vouched)


def _has_gate(rules: LoadedSpec) -> bool:
    gate = rules.spec.gate
    return bool(gate.verify or gate.protected or gate.new_tests == "require")


def _with_gate(loaded: LoadedSpec, root: Path, base: BaseBranch) -> LoadedSpec:
    rules = base_spec(loaded, root, base)
    require_rules(rules, base)
    return rules
