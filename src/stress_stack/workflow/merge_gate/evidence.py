"""What a change looked like before and after: files, text, or a command's recorded run."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.records import now, read_record, write_record
from stress_stack.store.worktrees import branch_of, git_path, snapshot, tree_of
from stress_stack.workflow.base_branch import BaseBranch
from stress_stack.workflow.merge_gate.verdict import FailureKind, MergeFailure
from stress_stack.workflow.shell import run_shell

EvidenceSide = Literal["before", "after"]
MOST_BYTES = 25 * 2**20
_SECONDS = 30 * 60


@dataclass(frozen=True)
class Evidence:
    side: EvidenceSide
    name: str
    """A before and an after of the same name are a pair."""
    file: str
    """The path of our own copy, which is named by its digest."""
    command: str | None
    branch: str | None
    tree: str
    """The id of the checkout's tree when this was recorded."""
    date: str


def record_evidence(
    root: Path,
    side: EvidenceSide,
    spec: Spec,
    *,
    name: str = "",
    file: Path | None = None,
    text: str | None = None,
    command: str | None = None,
    folder: Path | None = None,
) -> Evidence:
    """Replaces this branch's evidence of the same side and name. A command runs in `folder`."""
    if [file, text, command].count(None) != 2:
        raise InputError("Evidence is one file, one text or one command.", "Give exactly one.")
    tree, suffix = snapshot(root), ".txt"
    if file:
        content = _read(file)
        suffix = re.sub(r"[^a-z0-9.]", "", file.suffix.lower())[:12]
        name = name or re.sub(r"(?i)^(before|after)[\W_]*|[\W_]*(before|after)$", "", file.stem)
    elif command:
        ran = run_shell(command, folder or root, _SECONDS, spec)
        content = f"$ {command}\n{ran.tail}\n[{ran.problem or 'succeeded'}]\n".encode(
            errors="replace"
        )
    else:
        content = (text or "").encode(errors="replace")
    if not content.strip():
        raise InputError(f"The {side} evidence is empty.")
    redactor = Redactor.of_user()
    content, command = redactor.clean(content), command and redactor.text(command)
    copy = _folder(root) / "files" / f"{hashlib.sha256(content).hexdigest()[:20]}{suffix}"
    write_atomically(copy, content)
    name = " ".join((name or command or "result").split())
    evidence = Evidence(side, name, str(copy), command, branch_of(root), tree, now("microseconds"))
    key = hashlib.sha256(ascii((evidence.branch, side, name)).encode()).hexdigest()[:20]
    write_record(_folder(root) / f"{key}.json", evidence)
    return evidence


def current_evidence(root: Path, base: BaseBranch, tree: str) -> list[Evidence]:
    """The evidence that counts for the change from `base` to `tree`, oldest first."""
    branch, untouched = branch_of(root), tree_of(root, base.fork)

    def holds(item: Evidence) -> bool:
        if item.side == "after":
            return item.tree == tree
        if item.command and item.tree == tree != untouched:
            return False  # it ran with the change already made
        # Evidence from the untouched base branch counts, since people reproduce a fault before they
        # make a branch.
        return item.branch == branch or (item.branch == base.name and item.tree == untouched)

    latest = {(item.side, item.name): item for item in all_evidence(root) if holds(item)}
    return list(latest.values())


def lacking_evidence(root: Path, base: BaseBranch, tree: str) -> list[MergeFailure]:
    present = {item.side for item in current_evidence(root, base, tree)}
    branch = branch_of(root)
    stale = {item.side for item in all_evidence(root) if item.branch == branch}
    why = {"before": "it ran with the change already made", "after": "the files have changed since"}
    return [
        MergeFailure(
            FailureKind.EVIDENCE,
            side,
            f"{f'what is recorded does not count, as {why[side]}' if side in stale else 'missing'}"
            f". Record it: stress-stack evidence add {side} FILE (or --run COMMAND)",
        )
        for side in why
        if side not in present
    ]


def all_evidence(root: Path) -> list[Evidence]:
    """Oldest first. A damaged record is an error, since it may be impossible to make again."""
    found = (read_record(path, Evidence) for path in _folder(root).glob("*.json"))
    return sorted((e for e in found if e and Path(e.file).is_file()), key=lambda item: item.date)


def clear_evidence(root: Path) -> int:
    """Removes every piece, damaged ones too, and returns how many there were."""
    count = len(list(_folder(root).glob("*.json")))
    remove(_folder(root))
    return count


def _folder(root: Path) -> Path:
    """Evidence is kept out of reach of `git clean`, since the old state can't be captured again."""
    return git_path(root, "stress-stack/evidence")


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{file} is larger than {MOST_BYTES // 2**20} MiB.", "Trim or shrink it.")
    return content
