"""Attempts as the views show them: as the cells of a grid, and each as a page."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from stress_stack.agents.models.apis.api import Document, objects, part, text_of
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    GRADE_LOG,
    HARNESS_LOG,
    PATCH,
    TRANSCRIPT,
    AttemptRecord,
)
from stress_stack.evaluation.scores import grouped
from stress_stack.evaluation.summary import Evaluation
from stress_stack.evaluation.task_scores import TaskScore
from stress_stack.evaluation.transcripts import ReadTranscript, read_transcript
from stress_stack.report.excerpts import ends_of, excerpt
from stress_stack.report.markup import FileDiff, file_diffs
from stress_stack.store.untrusted_paths import is_file_in

_MOST_IN_CELL = 20
_MOST_TRANSCRIPT_BYTES = 64 * 2**20
_LEAST_TURN = 200


@dataclass(frozen=True)
class GridRow:
    score: TaskScore
    cells: list[list[AttemptRecord]]
    """The attempts of each contender."""


@dataclass(frozen=True)
class Grid:
    contenders: list[str]
    rows: list[GridRow]
    """The tasks that separate the contenders come first, and then the hardest."""

    @classmethod
    def of(cls, evaluation: Evaluation, attempts: Sequence[AttemptRecord]) -> "Grid":
        names = [score.contender for score in evaluation.scores if score.contender not in CONTROLS]
        cells = grouped(attempts, attrgetter("task", "contender"))
        tasks = sorted(evaluation.by_task, key=lambda s: (-(s.spread or 0), s.solve_rate or 0))
        return cls(
            names,
            [
                GridRow(task, [cells.get((task.task, name), [])[:_MOST_IN_CELL] for name in names])
                for task in tasks
            ],
        )

    @property
    def attempts(self) -> list[AttemptRecord]:
        return [attempt for row in self.rows for cell in row.cells for attempt in cell]


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    reasoning: str
    calls: list[tuple[str, str]]
    """Each tool that the model called, with its arguments."""


@dataclass(frozen=True)
class AttemptPage:
    record: AttemptRecord
    diff: list[FileDiff]
    is_diff_cut: bool
    conversations: list[list[Turn]]
    report: str
    grade_log: str
    harness_log: str


def attempt_page(output: Path, record: AttemptRecord, most: int) -> AttemptPage:
    """About `most` bytes of the patch are shown, and three times that of the transcript."""
    folder = output / record.folder
    diff, _, left_out = ends_of(output, folder / PATCH, most)
    path, transcript = folder / TRANSCRIPT, ReadTranscript()
    if is_file_in(output, path) and path.stat().st_size <= _MOST_TRANSCRIPT_BYTES:
        transcript = read_transcript(path)
    conversations = [each.messages for each in transcript.conversations]
    longest = _fair_length([len(json.dumps(m)) for each in conversations for m in each], 3 * most)
    return AttemptPage(
        record,
        file_diffs(diff),
        bool(left_out),
        [[_turn(message, longest) for message in each] for each in conversations],
        _cut(transcript.report, most // 4),
        *(excerpt(output, folder / name, most // 4) for name in (GRADE_LOG, HARNESS_LOG)),
    )


def output_of(attempt: AttemptRecord, outputs: Mapping[str, Path]) -> Path:
    """In a comparison of several folders, `repository` is the label of the attempt's own."""
    return outputs[""] if "" in outputs else outputs[attempt.repository]


def _fair_length(lengths: Sequence[int], room: int) -> int:
    """The length to cut the longest messages to, so that every turn is still shown."""
    for at, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - at) > room:
            return max(room // (len(lengths) - at), _LEAST_TURN)
        room -= length
    return max(lengths, default=0)


def _turn(message: Document, most: int) -> Turn:
    thoughts = text_of(message.get("reasoning") or message.get("reasoning_content"))
    calls = [(name, _cut(arguments, most)) for name, arguments in _calls(message)]
    text = _cut(text_of(message.get("content")), most)
    return Turn(str(message.get("role")), text, _cut(thoughts, most), calls)


def _calls(message: Document) -> Iterator[tuple[str, str]]:
    """Arguments are shown as their values, since JSON would hide a script's lines."""
    for function in (part(call, "function") for call in objects(message.get("tool_calls"))):
        given = function.get("arguments")
        with suppress(ValueError, TypeError, RecursionError):
            given = json.loads(given or "")
        if isinstance(given, dict):
            given = "\n".join(
                f"{name}: {v}" if given.keys() - {name} else str(v) for name, v in given.items()
            )
        yield str(function.get("name")), str(given)


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return (
        f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-(most // 2) :]}"
    )
