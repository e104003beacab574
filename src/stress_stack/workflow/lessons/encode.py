"""`lessons encode`: turning a lesson into a rule, a line in a skill or a verify command.

The docs and the stored format call each of these a cure.
"""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from stress_stack.agents.checkout import RULES_FILE
from stress_stack.agents.lessons import (
    CureKind,
    Lesson,
    LessonCure,
    LessonEntry,
    LessonStatus,
    fixed_part,
)
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, listed, quote
from stress_stack.spec.edit import set_key
from stress_stack.spec.loader import SPEC_NAME, file_layer
from stress_stack.store.git import git_line
from stress_stack.workflow.agent_skills import SKILL_FOLDERS
from stress_stack.workflow.caller import require_person
from stress_stack.workflow.lessons.file_edits import FileEdit, open_for_edit
from stress_stack.workflow.lessons.store import LessonStore

_HEADING = "## Lessons"
_FENCED = r"^(```|~~~).*?^\1"
_BAN = re.compile(
    r"\b(?:never|don['\u2019]?t|do not) (?:use|call|import|write|add|commit|leave) (?:an? |the )?"
    r"`([^`]+)`(?! (?:without|unless|when|if|before|after|on|with|to|except|outside)\b)",
    re.IGNORECASE,
)
_DUTY = re.compile(
    r"(?:always )?run `([^`]+)` before (?:you |each |every |an? )?"
    r"(?:commit|push|finish|merg|open|pull request)",
    re.IGNORECASE,
)
# These files are not searched, because they quote the forbidden text in stating the rule.
_PROSE = ("**/*.md", "**/stress*.yaml")
_EDGE = "[^[:alnum:]_]"


@dataclass(frozen=True)
class CureOptions:
    """The options of `lessons encode`. Whatever is unset is chosen from the lesson."""

    kind: str | None = None
    skill: str | None = None
    check: str | None = None
    forbid: str | None = None


@dataclass(frozen=True)
class CureDraft:
    lesson: Lesson
    kind: CureKind
    line: str
    changes: tuple[FileEdit, ...]
    notes: tuple[str, ...] = ()

    @property
    def diff(self) -> str:
        return "\n".join(filter(None, (change.diff for change in self.changes)))


@dataclass(frozen=True)
class _VerifyCheck:
    command: str
    broken_by: tuple[str, ...] = ()
    """The files that would fail it today, if it forbids a text."""


def draft(store: LessonStore, entry: LessonEntry, options: CureOptions | None = None) -> CureDraft:
    lesson, root, options = entry.lesson, store.checkout.root, options or CureOptions()
    if lesson.status is LessonStatus.REJECTED:
        raise InputError(f"Lesson {lesson.id} was rejected.", "Accept it first.")
    if not store.checkout.is_project(store.loaded):
        raise InputError(f"{root} is not a git checkout.", "Run this where the cure should go.")
    skills = _skills_in(root)
    skill = options.skill or next((name for name in skills if _names_skill(lesson, name)), None)
    if options.check:
        check: _VerifyCheck | None = _VerifyCheck(options.check)
    else:
        check = (
            _forbidding_check(root, lesson, options.forbid)
            if options.forbid
            else _implied_check(root, lesson)
        )
    fits = {
        CureKind.CHECK: check and not check.broken_by and store.loaded.spec.gate.verify,
        CureKind.SKILL: skill,
        CureKind.RULE: True,
    }
    kind = _requested_kind(options) or _best_kind(
        entry, [kind for kind in fits if fits[kind]], check
    )
    if kind is CureKind.CHECK:
        return _draft_check(store, lesson, check)
    if kind is CureKind.SKILL and skill not in skills:
        cause = f"The checkout has no skill {quote(skill)}." if skill else "Name it with --skill."
        raise InputError(
            cause, did_you_mean(skill or "", skills) if skills else "Install it there first."
        )
    files = skills[skill] if skill and kind is CureKind.SKILL else [_rules_file(store, lesson)]
    where = ", ".join(f"`{path}`" for path in lesson.paths)
    line = f"In {where}: {lesson.text}" if where else lesson.text
    return CureDraft(
        lesson, kind, lesson.text, tuple(_with_rule(root, file, line) for file in files)
    )


def encode(store: LessonStore, drafted: CureDraft) -> Lesson:
    require_person()
    for change in drafted.changes:
        change.make()
    seen = drafted.lesson.seen
    cures = (
        LessonCure(drafted.kind, change.file, drafted.line, seen) for change in drafted.changes
    )
    return store.record(drafted.lesson.id, cures)


def _requested_kind(options: CureOptions) -> CureKind | None:
    if options.kind not in (None, *CureKind):
        raise InputError(
            f"There is no cure {quote(str(options.kind))}.", f"Choose {listed(CureKind)}."
        )
    implied = (
        options.skill and CureKind.SKILL,
        (options.check or options.forbid) and CureKind.CHECK,
    )
    kinds = {CureKind(kind) for kind in (options.kind, *implied) if kind}
    if len(kinds) > 1 or (options.check and options.forbid):
        raise InputError("Those options ask for two cures.", "Encode one, and then the other.")
    return next(iter(kinds), None)


def _best_kind(entry: LessonEntry, fitting: list[CureKind], check: _VerifyCheck | None) -> CureKind:
    """The strongest cure that fits. If a written rule has not helped, only a check is left."""
    if not entry.cures:
        return fitting[0]
    if entry.recurs and check and all(cure.kind is not CureKind.CHECK for cure in entry.cures):
        return CureKind.CHECK
    again = ", and has come back" if entry.recurs else ""
    raise InputError(
        f"Lesson {entry.lesson.id} is already in {entry.cures[-1].file}{again}.",
        "To have the gate enforce it, encode it with --check COMMAND or --forbid TEXT.",
    )


def _draft_check(store: LessonStore, lesson: Lesson, check: _VerifyCheck | None) -> CureDraft:
    if check is None:
        raise InputError(
            "No check follows from the lesson's words.", "Give --check COMMAND or --forbid TEXT."
        )
    root = store.checkout.root
    change = open_for_edit(root, os.path.relpath(store.loaded.file or root / SPEC_NAME, root))
    source = change.source if change.before else set_key(change.source, ("version",), "1")
    gate = file_layer("project", source).values.get("gate")
    commands = list(gate.get("verify") or ()) if isinstance(gate, dict) else []
    if check.command not in commands:
        source = set_key(source, ("gate", "verify"), [*commands, check.command])
    notes = ["The gate runs it once this is on the base branch, and the spec is trusted again."]
    if check.broken_by:
        notes.append(f"It fails today, on {listed(check.broken_by)}.")
    return CureDraft(lesson, CureKind.CHECK, check.command, (change.to(source.text),), tuple(notes))


def _rules_file(store: LessonStore, lesson: Lesson) -> str:
    """The innermost AGENTS.md that governs all of the lesson's paths."""
    places = [fixed_part(path) for path in lesson.paths]
    above = [
        file
        for file in store.checkout.rules_for(places)
        if all(place.startswith(file.removesuffix(RULES_FILE)) for place in places)
    ]
    return above[-1] if above else RULES_FILE


def _with_rule(root: Path, file: str, line: str) -> FileEdit:
    """Adds `line` at the end of the file's section of lessons, which is created if need be."""
    change = open_for_edit(root, file)
    text = change.before
    if line in text:
        return change
    # Code blocks are blanked out, so that a comment in one is not taken for a heading.
    prose = re.sub(_FENCED, lambda block: "x" * len(block[0]), text, flags=re.DOTALL | re.MULTILINE)
    section = re.search(rf"^{_HEADING} *$.*?(?=^#+ |\Z)", prose, re.DOTALL | re.MULTILINE)
    if not section:
        return change.to(f"{text.rstrip('\n')}\n\n{_HEADING}\n\n- {line}\n".lstrip("\n"))
    end = section.start() + len(section[0].rstrip())
    gap = "\n\n" if section[0].strip() == _HEADING else "\n"
    return change.to(f"{text[:end]}{gap}- {line}{text[end:] or '\n'}")


def _skills_in(root: Path) -> dict[str, list[str]]:
    """The files of each skill in the checkout. Links to the same file count once."""
    found: dict[str, dict[Path, str]] = {}
    for home in (*SKILL_FOLDERS, "skills"):
        for path in sorted(root.glob(f"{home}/*/SKILL.md")):
            copies = found.setdefault(path.parent.name, {})
            copies.setdefault(path.resolve(), path.relative_to(root).as_posix())
    return {name: list(copies.values()) for name, copies in found.items()}


def _names_skill(lesson: Lesson, skill: str) -> bool:
    name = re.escape(skill)
    return bool(
        re.search(rf"(?<![\w-]){name}`? skill\b|\bskills/{name}/", lesson.text, re.IGNORECASE)
    )


def _implied_check(root: Path, lesson: Lesson) -> _VerifyCheck | None:
    """The check that follows from "Never use `X`" or "Run `X` before committing"."""
    # With no paths, it may be about a command to avoid, which no search of files would enforce.
    if lesson.pins and (ban := _BAN.search(lesson.text)):
        return _forbidding_check(root, lesson, re.sub(r"\((\.\.\.)?\)$", "(", ban[1]))
    duty = _DUTY.match(lesson.text)
    return _VerifyCheck(duty[1]) if duty else None


def _forbidding_check(root: Path, lesson: Lesson, text: str) -> _VerifyCheck:
    """A check that forbids `text` as whole words, so that a ban on `print(` allows `pprint(`."""
    pattern = re.sub(r"([][\\.*+?(){}|^$])", r"\\\1", text)
    start = f"(^|{_EDGE})" if re.match(r"\w", text) else ""
    end = f"({_EDGE}|$)" if re.search(r"\w$", text) else ""
    places = [spec for path in lesson.paths or ["."] for spec in _pathspecs(root, path)]
    places += [f":(top,glob,exclude){glob}" for glob in _PROSE]
    search = ["--untracked", "-I", "-E", "-e", f"{start}{pattern}{end}", "--", *places]
    found = git_line(root, "grep", "-lz", *search) or ""
    # git grep exits with 1 for no match, and with more for an error, which must fail too.
    # The gate's shell has -e, which would end it at that 1 if it stood alone.
    command = f"{shlex.join(['git', 'grep', '-n', *search])} && exit 1; test $? -eq 1"
    return _VerifyCheck(command, tuple(filter(None, found.split("\0"))))


def _pathspecs(root: Path, pin: str) -> list[str]:
    name = pin.rstrip("/")
    if name == ".":
        return [":/"]
    if fixed_part(name) == name or (root / name).exists():
        return [f":(top,literal){name}"]
    return [
        f":(top,glob){glob}" for glob in dict.fromkeys((name, f"{name.removesuffix('/**')}/**"))
    ]
