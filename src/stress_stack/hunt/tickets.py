"""The wording of a hunt's tickets and journal, and of what a role or a task's solver is told."""

import re
from collections.abc import Iterable

from stress_stack.backends.language import language_of
from stress_stack.domain.prose import counted
from stress_stack.hunt.environment import shell_line
from stress_stack.hunt.failure import HuntInput, InputFailureKind
from stress_stack.hunt.state import Bug, DatedNote, HuntState
from stress_stack.hunt.target import with_variant
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.tasks.statement.markdown import block, code

_LONGEST_INPUT = 2000
_MOST_FILES = 8


def ticket(name: str, bug: Bug, repro: HuntInput) -> str:
    origin = bug.origin
    variant = f", variant {origin.variant}" if origin.variant else ""
    facts = {
        "Status": bug.status
        + (f" on {code(bug.fix.branch)}" if bug.fix and bug.fix.branch else ""),
        "Category": bug.category + (", the generator's fault" if bug.blames_generator else ""),
        "Found": f"round {origin.round}, seed {origin.seed}, profile {origin.profile}{variant}",
        "Last failed at": bug.commit[:12],
        "Size": f"{counted(bug.size, 'byte')}, from {bug.original_size:,}",
        "Duplicates": f"{bug.duplicates:,}",
        "Replay": code(f"stress-stack hunt {name} --replay {bug.fingerprint}"),
    }
    return _page(
        f"# {bug.fingerprint}: {code(bug.failure.title)}",
        "\n".join(f"- {label}: {value}" for label, value in facts.items()),
        "## Input",
        *_shown(repro),
        "## What happens",
        block(bug.failure.report or bug.failure.title, "text"),
        "## Notes",
        _notes(bug.notes),
    )


def journal(state: HuntState) -> str:
    inputs = sum(each.inputs for each in state.rounds)
    return _page(
        f"# The hunt {state.name}",
        f"{counted(inputs, 'input')} in {counted(len(state.rounds), 'round')}.",
        _notes(state.journal),
    )


def bug_report(hunt: HuntKeys, bug: Bug, repro: HuntInput) -> str:
    """The bug as a user would report it. It has no frames: finding the place is part of a task."""
    failure = bug.failure
    symptom = failure.title.partition(", looping in ")[0]
    headlines = {
        InputFailureKind.REFUSED: "refuses valid input",
        InputFailureKind.DIFFERENCE: "gives a wrong answer on some input",
        InputFailureKind.HANG: "hangs on some input",
    }
    target = _target_name(hunt, bug)
    name = target if len(target) <= 60 else "The program"
    return _page(
        f"{name} {headlines.get(failure.kind, 'breaks down on some input')}",
        f"Given the following, {target} goes wrong: {code(symptom)}.",
        *_shown(repro),
    )


def how_it_runs(hunt: HuntKeys, bug: Bug) -> str:
    hunt = with_variant(hunt, bug.origin.variant)
    facts = {
        "Built with": shell_line(hunt.build),
        "Called with the input": hunt.call or "",
        "Keyword arguments": ", ".join(f"{key}={value}" for key, value in hunt.arguments.items()),
        "Run as": shell_line(hunt.run),
        "Must agree with": shell_line(hunt.compare),
        "Must read back what this writes of its result": hunt.round_trip or "",
        "A clean refusal, right only for invalid input": ", ".join(hunt.expected),
    }
    return "\n".join(f"- {label}: {code(value)}" for label, value in facts.items() if value)


def _shown(case: HuntInput) -> list[str]:
    parts = []
    for name, data in sorted(case.files.items())[:_MOST_FILES]:
        text = data[:_LONGEST_INPUT].decode(errors="backslashreplace")
        parts += [f"{code(name)}:"] if case.is_folder else []
        if text and text == text.strip() and text.replace("\n", "").isprintable():
            parts.append(block(text, "text"))
        else:
            parts += ["With escapes, as a Python string:", block(ascii(text), "text")]
        if len(data) > _LONGEST_INPUT:
            parts.append(f"That is the start of {counted(len(data), 'byte')}.")
    return parts


def _target_name(hunt: HuntKeys, bug: Bug) -> str:
    hunt = with_variant(hunt, bug.origin.variant)
    place, _, function = (hunt.call or "").partition(":")
    if language_of(place):
        return code(function)
    return code(re.sub(r"(?<!:):(?!:)", ".", hunt.call) if hunt.call else shell_line(hunt.run))


def _notes(notes: Iterable[DatedNote]) -> str:
    return "\n".join(f"- {note.time}: {note.text.replace('\n', '\n  ')}" for note in notes)


def _page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
