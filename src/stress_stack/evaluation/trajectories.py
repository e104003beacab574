"""`export --format trajectories`: the attempts' conversations with their rewards, as chat JSONL."""

import json
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from stress_stack.agents.models.apis.api import Document
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.evaluation.attempt_records import FORMAT_VERSION, TRANSCRIPT, AttemptRecord
from stress_stack.evaluation.summary import SUMMARY, attempts_behind, current_summary
from stress_stack.evaluation.transcripts import Conversation, read_transcript
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.untrusted_paths import is_file_in
from stress_stack.tasks.export.destination import (
    Exported,
    check_destination,
    check_own_file,
    write_export,
    write_own_file,
)
from stress_stack.tasks.export.source import Reward

_FILE = "trajectories.jsonl"
_KEPT = ("role", "content", "tool_calls", "tool_call_id", "reasoning")


def export_trajectories(output: Path, to: Path, only: Collection[str], reward: Reward) -> Exported:
    """`to` is the file if it is named like one, and else a folder."""
    is_file = to.suffix == ".jsonl"
    record = to.with_name(f".{to.name}.id")
    if is_file:
        check_own_file(to, record)
    else:
        check_destination(output, to)
    attempts = []
    if (output / SUMMARY).is_file():
        every = attempts_behind(current_summary(output / SUMMARY), output)
        attempts = [attempt for attempt in every if attempt.task in only and attempt.is_verdict]
    rows = {attempt.name: list(_rows(output, attempt, reward)) for attempt in attempts}
    if not any(rows.values()):
        raise InputError(
            f"{output} has no attempt at these tasks whose calls to a model were recorded.",
            "Run `stress-stack eval` with a contender that names a model.",
        )
    content = "".join(f"{json.dumps(row)}\n" for own in rows.values() for row in own).encode()
    notes: tuple[str, ...] = ()
    if is_file:
        write_own_file(to, content, record)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            notes = write_export(
                to, "trajectories", Tree.of(Objects(Path(scratch)), {_FILE: content})
            )
    if silent := sum(not own for own in rows.values()):
        notes += (f"Left out, as no call to a model was recorded: {counted(silent, 'attempt')}.",)
    tasks = dict.fromkeys(attempt.task for attempt in attempts if rows[attempt.name])
    return Exported(tuple(tasks), to if is_file else to / _FILE, notes=notes)


def _rows(output: Path, attempt: AttemptRecord, reward: Reward) -> Iterator[Document]:
    path = output / attempt.folder / TRANSCRIPT
    is_there = is_file_in(output, path)
    score = float(bool(attempt.resolved)) if attempt.score is None else attempt.score
    for number, talk in enumerate(read_transcript(path).conversations if is_there else (), 1):
        yield {
            "format_version": FORMAT_VERSION,
            "messages": _messages(talk),
            "tools": talk.tools,
            "reward": score if reward is Reward.SCORE else float(bool(attempt.resolved)),
            "score": score,
            "resolved": attempt.resolved,
            "outcome": attempt.outcome,
            "task": attempt.task,
            "contender": attempt.contender,
            "model": attempt.model,
            "harness": attempt.harness,
            "attempt": attempt.attempt,
            "conversation": number,
        }


def _messages(talk: Conversation) -> list[Document]:
    """Without the fields that only one service knows."""
    named = ({"reasoning": each.get("reasoning_content"), **each} for each in talk.messages)
    return [{"content": ""} | {key: each[key] for key in _KEPT if each.get(key)} for each in named]
