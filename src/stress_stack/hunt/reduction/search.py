"""Ask the oracle about candidates: once for each, several at a time, and within a budget."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass

Files = Mapping[str, bytes]
Oracle = Callable[[Files], bool]


@dataclass(frozen=True)
class ReductionBudget:
    calls: int | None = None
    """Counts the calls that one job would make, so the result is the same for any `jobs`."""
    seconds: float | None = None


@dataclass(frozen=True)
class Reduction:
    files: Files
    calls: int
    finished: bool
    """Whether no pass can make it smaller. If not, it is under way or the budget ran out."""

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))


class OutOfBudget(Exception):
    pass


class OracleSearch:
    def __init__(
        self,
        files: Files,
        oracle: Oracle,
        pool: Executor,
        jobs: int,
        budget: ReductionBudget,
        progress: Callable[[Reduction], None] | None,
    ) -> None:
        self.files = files
        self._oracle, self._pool, self._jobs, self._progress = oracle, pool, jobs, progress
        self._most_calls = budget.calls
        self._deadline = None if budget.seconds is None else time.monotonic() + budget.seconds
        self._asked: dict[int, Future[bool]] = {}
        self._heard: set[int] = set()

    def result(self, *, finished: bool) -> Reduction:
        return Reduction(self.files, len(self._asked), finished)

    def first[T](self, candidates: Iterable[tuple[T, Files]]) -> T | None:
        """Adopt the first candidate that still fails, and return its tag.

        Later candidates run at the same time, in case it does not. Their answers are cached.
        """
        stream, window = iter(candidates), deque[tuple[T, Files, int]]()
        while True:
            while len(window) < self._jobs and (candidate := next(stream, None)):
                self.check_time()
                tag, files = candidate
                key = hash(tuple(files.items()))
                if key not in self._heard:
                    window.append((tag, files, key))
                    self._ask(key, files, len(window))
            if not window:
                return None
            tag, files, key = window.popleft()
            if key not in self._heard and self._hear(key, files):
                self.files = files
                if self._progress:
                    self._progress(self.result(finished=False))
                return tag

    def check_time(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise OutOfBudget

    def _ask(self, key: int, files: Files, place: int) -> None:
        is_allowed = self._most_calls is None or len(self._heard) + place <= self._most_calls
        if is_allowed and key not in self._asked:
            self._asked[key] = self._pool.submit(self._oracle, files)

    def _hear(self, key: int, files: Files) -> bool:
        if len(self._heard) == self._most_calls:
            raise OutOfBudget
        self._ask(key, files, 1)
        self._heard.add(key)
        return self._asked[key].result()
