"""`stress-stack lessons`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.agents.checkout import paths_from_cwd
from stress_stack.agents.lessons import (
    Lesson,
    LessonEntry,
    LessonProposal,
    LessonScope,
    LessonStatus,
)
from stress_stack.agents.text_files import read_text
from stress_stack.cli.console import JsonFlag, SpecFile, TrustFlag, note, show
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.domain.prose import listed
from stress_stack.spec.loader import load_nearest
from stress_stack.workflow.lessons import encode as cures
from stress_stack.workflow.lessons import reflect as reflection
from stress_stack.workflow.lessons.encode import CureDraft, draft
from stress_stack.workflow.lessons.hooks import hook_change
from stress_stack.workflow.lessons.store import LessonStore, select_lessons

app = typer.Typer(no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="A lesson's id, or the start of it.")]
Paths = Annotated[
    list[str] | None, typer.Option("--path", metavar="PATH", help="A file, a folder or a glob.")
]
Roles = Annotated[list[str] | None, typer.Option("--role", help="Only for this role's briefs.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change, and write nothing.")]
Global = Annotated[bool, typer.Option("--global", help="For all repositories.")]
_DECISIONS = {
    "accept": "Let lessons reach briefs. For a stale one: say that it still holds.",
    "reject": "Keep lessons out of briefs, and from being proposed again.",
    "remove": "Forget lessons. What `encode` wrote for them stays.",
}


@app.command()
def add(
    text: Annotated[str, typer.Argument(help="What to do next time; - is stdin.")],
    path: Paths = None,
    role: Roles = None,
    everywhere: Global = False,
    evidence: Annotated[str, typer.Option(help="What happened.")] = "",
    again: Annotated[str | None, typer.Option(metavar="ID", help="It repeats this one.")] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Accept it at once.")] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a pending lesson, or count a known one as seen again."""

    book = _open(file)
    text = read_text(Path(text)) if text == "-" else text
    scope = LessonScope.ALL if everywhere else LessonScope.REPOSITORY
    paths = tuple(path or ()) if everywhere else _placed(book, path)
    lesson = book.add(LessonProposal(text, paths, tuple(role or ()), scope, evidence, again=again))
    assert lesson is not None
    lesson = book.accept(lesson.id) if accept else lesson
    hints = [
        f"It resembles {other.id}: {other.text}\nIf it is that one, remove this and add it --again."
        for other in (book.resembling(lesson) if lesson.seen == 1 else ())
    ]
    show_lessons(book, [lesson], as_json, with_cures=True, closing=hints, single=True)


@app.command("list")
def list_lessons(
    status: Annotated[
        list[str] | None,
        typer.Option(help="pending, accepted, encoded, rejected.", show_default="not rejected"),
    ] = None,
    stale: Annotated[bool, typer.Option("--stale", help="Those whose paths changed.")] = False,
    path: Paths = None,
    role: Annotated[str | None, typer.Option(help="Those that apply to this role.")] = None,
    everywhere: Global = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Show this repository's lessons, and yours for all repositories."""

    book = _open(file)
    found = select_lessons(
        book, status or (), role, _placed(book, path), stale=stale, for_all=everywhere
    )
    show_lessons(book, found, as_json, closing=() if found else ["No lessons."])


@app.command("show")
def show_lesson(name: Id, file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Show a lesson, its commit, and each time that it was seen."""

    book = _open(file)
    lesson = book.find(name)
    show_lessons(book, [lesson], as_json, closing=history(lesson), single=True)


def decide(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="ID...")],
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    book = _open(file)
    ids = list(dict.fromkeys(book.find(name).id for name in names))
    lessons = [getattr(book, str(context.info_name))(name) for name in ids]
    if context.info_name == "remove":
        show(as_json, {"removed": ids}, f"Removed {', '.join(ids)}.")
    else:
        show_lessons(book, lessons, as_json, single=True)


for _name, _help in _DECISIONS.items():
    app.command(_name, help=_help)(decide)


@app.command()
def edit(
    name: Id,
    text: Annotated[str | None, typer.Option(help="Its new words.")] = None,
    path: Paths = None,
    role: Roles = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="For every path and role.")] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Reword a lesson, or replace its paths or roles."""

    if text is None and not (path or role or unpin):
        raise InputError("There is nothing to change.", "Give --text, --path, --role or --unpin.")
    book = _open(file)
    otherwise = () if unpin else None
    lesson = book.edit(name, text, _placed(book, path) or otherwise, role or otherwise)
    show_lessons(book, [lesson], as_json, single=True)


@app.command()
def encode(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Without it, only show the drafts.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--as", help="rule, skill or check.", show_default="what fits")
    ] = None,
    skill: Annotated[str | None, typer.Option(metavar="NAME", help="Add it to this skill.")] = None,
    check: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Add this to gate.verify.")
    ] = None,
    forbid: Annotated[
        str | None, typer.Option(help="Add a check that the lesson's paths lack this text.")
    ] = None,
    dry_run: DryRun = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn a lesson into a rule in AGENTS.md, a change to a skill, or a check in the gate."""

    book = _open(file)
    wish = cures.CureOptions(kind, skill, check, forbid)
    if name is None:
        if wish != cures.CureOptions():
            raise InputError("Name the lesson to encode.", "`stress-stack lessons list` has them.")
        show_drafts(book, as_json)
        return
    drafted = cures.draft(book, book.entries([book.find(name)])[0], wish)
    if not dry_run:
        cures.encode(book, drafted)
    show_encoded(drafted, dry_run, as_json)


@app.command()
def reflect(
    transcript: Annotated[
        Path | None,
        typer.Argument(metavar="TRANSCRIPT", help="JSON, JSON lines or text; - is stdin."),
    ] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Send it to no role.")] = False,
    hook: Annotated[
        bool, typer.Option("--hook", help="As a harness's hook: no role, no stdout, status 0.")
    ] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Propose pending lessons from a session's transcript."""

    if hook:
        # To a harness, status 2 means "block", and stdout is an instruction.
        try:
            reflection.reflect_on_ended_session(_open(file), note)
        except (StressStackError, OSError) as error:
            note(str(error))
        return
    if transcript is None:
        raise InputError("There is no transcript.", "Name its file, or - for stdin.")
    book = _open(file, trust)
    found = reflection.reflect(book, transcript, ask=not no_model, say=note)
    closing = () if found.lessons else ["It shows no new lesson."]
    show_lessons(book, found.lessons, as_json, with_cures=True, closing=closing, role=found.role)


@app.command("hook")
def set_hook(
    harness: Annotated[str, typer.Argument(help="claude, codex or gemini.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take it out again.")] = False,
    dry_run: DryRun = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Have a harness reflect on each session in this checkout as it ends."""

    change = hook_change(_open(file).checkout.root, harness, wanted=not remove)
    if not dry_run:
        change.make()
    document = {"file": change.file, "diff": change.diff, "dry_run": dry_run}
    show(as_json, document, change.diff or f"{change.file} needs no change.")


def _open(file: Path | None, trust: bool = False) -> LessonStore:

    return LessonStore.of(load_nearest(file, trust=trust))


def _placed(book: LessonStore, paths: list[str] | None) -> tuple[str, ...]:

    return paths_from_cwd(book.loaded, paths or ())


def show_lessons(
    book: LessonStore,
    lessons: Iterable[Lesson],
    as_json: bool,
    *,
    with_cures: bool = False,
    single: bool = False,
    closing: Sequence[str] = (),
    **fields: object,
) -> None:
    """`with_cures` adds the draft of a cure to each that recurs.

    `single` is for a command about one lesson, whose fields then also stand at the top.
    """
    entries = book.entries(lessons)
    lines = [line for entry in entries for line in _described(entry)]
    if with_cures:
        drafts, obstacles = _drafts_for(book, entries)
        fields["drafts"] = [_document(each) for each in drafts]
        lines += [f"\n{text}" for text in (*map(_offer, drafts), *obstacles)]
    if any(entry.status is LessonStatus.PENDING for entry in entries):
        closing = [*closing, "A pending lesson reaches no brief: `stress-stack lessons accept ID`."]
    one = entries[0].document() if single and len(entries) == 1 else {}
    document = one | {"lessons": [entry.document() for entry in entries]} | fields
    show(as_json, document, "\n".join([*lines, *closing]))


def show_drafts(book: LessonStore, as_json: bool) -> None:
    drafts, obstacles = _drafts_for(book, book.entries())
    document = {"drafts": [_document(each) for each in drafts], "notes": obstacles}
    show(as_json, document, "\n\n".join([*map(_offer, drafts), *obstacles]) or "No lesson recurs.")


def show_encoded(drafted: CureDraft, dry_run: bool, as_json: bool) -> None:
    files = listed(change.file for change in drafted.changes)
    closing = "Nothing was written." if dry_run else f"It is in {files}. Review it, and commit it."
    text = "\n".join(filter(None, [drafted.diff, *drafted.notes, closing]))
    show(as_json, _document(drafted) | {"dry_run": dry_run}, text)


def history(lesson: Lesson) -> list[str]:
    lines = [f"    at commit {lesson.commit}"] if lesson.commit else []
    for sighting in lesson.sightings:
        lines.append(f"    {sighting.time}  {' '.join(sighting.evidence.split()) or sighting.text}")
    return lines


def _drafts_for(
    book: LessonStore, entries: Iterable[LessonEntry]
) -> tuple[list[CureDraft], list[str]]:
    """For those that recur: the drafts, and why the others have none."""
    drafts, obstacles = [], []
    for entry in entries:
        try:
            drafts += [draft(book, entry)] if entry.recurs else []
        except InputError as error:
            obstacles.append(str(error))
    return drafts, obstacles


def _document(drafted: CureDraft) -> dict[str, object]:
    return {
        "id": drafted.lesson.id,
        "kind": drafted.kind,
        "files": [change.file for change in drafted.changes],
        "diff": drafted.diff,
        "notes": drafted.notes,
    }


def _offer(drafted: CureDraft) -> str:
    name = drafted.lesson.id
    heading = f"`stress-stack lessons encode {name}` would write this {drafted.kind}:"
    return "\n".join([heading, drafted.diff, *drafted.notes])


def _described(entry: LessonEntry) -> list[str]:
    lesson = entry.lesson
    facts = (
        entry.status,
        entry.cures and f"cured in {listed(cure.file for cure in entry.cures)}",
        lesson.scope is LessonScope.ALL and "all repositories",
        lesson.paths and listed(lesson.paths),
        lesson.roles and f"for {listed(lesson.roles)}",
        lesson.seen > 1 and f"seen {lesson.seen} times",
        entry.recurs and "wants a cure",
        entry.stale and f"stale: {listed(entry.changed)} changed",
    )
    return [f"{lesson.id}  {'; '.join(str(fact) for fact in facts if fact)}", f"    {lesson.text}"]
