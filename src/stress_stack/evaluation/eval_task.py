"""A shipped task as `eval` uses it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode
from stress_stack.tasks import task as parts
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.shipped_fix import fix_of, fixed_paths
from stress_stack.tasks.sources.release import ReleaseSource
from stress_stack.tasks.task import StoredTask, listing

_GIVEN = (parts.INSTRUCTION, parts.INPUT, parts.ENVIRONMENT)


@dataclass(frozen=True)
class EvalTask(StoredTask):
    """Each folder is checked against the manifest when it is first read."""

    @property
    def id(self) -> str:
        return self.shipped.id

    @cached_property
    def digest(self) -> str:
        """A digest of what a solver gets and is judged by. Attempts at another one don't count."""
        return self._digest_of((*_GIVEN, parts.VERIFIER))

    @cached_property
    def solver_digest(self) -> str:
        return self._digest_of(_GIVEN)

    @property
    def limits(self) -> tuple[int, ...]:
        record = self.record
        return record.environment.memory, record.environment.processes, record.timeout

    def is_task_of(self, line: AttemptRecord) -> bool:
        """Whether that attempt was made at this task as it is now."""
        return line.task_digest == self.digest and line.limits in (None, self.limits)

    def can_regrade(self, line: AttemptRecord, output: Path) -> bool:
        """Whether only the verifier has changed since, as when a check was set aside."""
        is_same = (line.solver_digest, line.limits) == (self.solver_digest, self.limits)
        is_kept = line.is_verdict and line.patch is not None and (output / line.patch).is_file()
        return is_same and is_kept and line.task_digest != self.digest

    @cached_property
    def statement(self) -> str:
        self.shipped.require_intact(parts.INSTRUCTION)
        return self.shipped.instruction

    def copy_of_answer(self, files: Iterable[Path]) -> Path | None:
        """The file that holds the answer, if any. A harness may depend on the project itself."""
        names = {Path(path).name for path in fixed_paths(self)}
        namesakes = [file for file in files if file.name in names and file.is_file()]
        if not namesakes:
            return None
        answer = LeakMatcher(fix_of(self))
        for file in namesakes:
            content = file.read_bytes()
            if answer.is_copied_in(str(file), {line for line in answer.lines if line in content}):
                return file
        return None

    def described(self, line: AttemptRecord) -> AttemptRecord:
        """The attempt, with what is now known of its task."""
        record, origin = self.record, self.record.provenance
        is_one_commit = origin.parent is not None and record.source != ReleaseSource.name
        return replace(
            line,
            source=record.source,
            difficulty=record.difficulty,
            module=record.module,
            date=origin.date,
            since=origin.date if is_one_commit else origin.since or "",
            targets=len(record.fail_to_pass),
        )

    def _digest_of(self, wanted: tuple[str, ...]) -> str:
        files = dict(self.shipped.manifest.files)
        if self.record.trees:  # A task has the same digest in either layout.
            files |= {f"{parts.INPUT}/{path}": entry for path, entry in listing(self.input).items()}
        entries = sorted(entry for entry in files.items() if entry[0].partition("/")[0] in wanted)
        return hashlib.sha256(encode(entries)).hexdigest()[:12]

    def _read(self, folder: str) -> Tree:
        self.shipped.require_intact(folder)
        return super()._read(folder)
