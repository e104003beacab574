"""How much of a suite runs: its tests by what became of them, and the commonest reasons."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from posixpath import dirname

from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.domain.logs import cause_line
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.runner_protocol import Outcome, RunReport

NEEDS_NETWORK = "it needs the network"
_NETWORK = re.compile(
    r"Name or service not known|Temporary failure in name resolution|[Nn]etwork is unreachable"
    r"|\bENOTFOUND\b|\bEAI_AGAIN\b|\bENETUNREACH\b|UnknownHostException|dial tcp: lookup"
    r"|failed to lookup address|Could not resolve host"
)
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED")
# How a test begins, in the usual frameworks of each language.
_TEST = re.compile(
    rb"^[ \t]*(?:(?:async )?def test|func (?:Test|Example|Fuzz)|#\[(?:\w+::)?test\b"
    rb"|@(?:Parameterized|Repeated)?[Tt]est\b|(?:it|test|specify)(?:\.\w+)*[ (]+[\"'`]"
    rb"|(?:TYPED_)?TEST(?:_[FP]|_CASE)?\()",
    re.MULTILINE,
)
_VARIES = "its result varies between runs, dates or time zones"
_MOST_REASONS = 3
_LONGEST_REASON = 160
_WORTH_A_NOTE = 0.1


@dataclass(frozen=True)
class TestCounts:
    __test__ = False

    passed: int
    failed: int
    """With those whose result varies."""
    skipped: int
    unloaded: int
    """Tests in files that can't be loaded or compiled. They are counted in the files' text."""

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.skipped + self.unloaded

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in vars(self).items())


@dataclass(frozen=True)
class Reason:
    kind: str
    """A field of `TestCounts`."""
    text: str
    tests: int
    example: str

    def __str__(self) -> str:
        return f"{self.tests:,} {self.kind}, such as {self.example}: {self.text}"


@dataclass(frozen=True)
class SuiteTally:
    counts: TestCounts
    reasons: tuple[Reason, ...]
    """The commonest of each kind."""
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, report: RunReport, tree: Files, layout: Layout, unsteady: Collection[str] = ()
    ) -> "SuiteTally":
        silent = _files_without_results(report, tree, layout)
        losses: Counter[tuple[str, str]] = Counter()
        examples: dict[tuple[str, str], str] = {}
        for kind, why, tests, name in (*_results(report, unsteady), *_unloaded(report, silent)):
            losses[kind, why] += tests
            examples.setdefault((kind, why), name)
        reasons = [Reason(*key, tests, examples[key]) for key, tests in losses.most_common()]
        by_kind = [[r for r in reasons if r.kind == k] for k in ("failed", "skipped", "unloaded")]
        passed = len(report.having(Outcome.PASSED).difference(unsteady))
        counts = TestCounts(passed, *(sum(r.tests for r in own) for own in by_kind))
        commonest = (reason for own in by_kind for reason in own[:_MOST_REASONS])
        ordered = tuple(sorted(commonest, key=lambda reason: -reason.tests))
        return cls(counts, ordered, _unfound(silent, counts))


def may_do_better(report: RunReport, *, with_skipped: bool) -> bool:
    """Whether more of the suite might pass in another environment, which has no network either."""
    kinds = ("failed", "unloaded", "skipped") if with_skipped else ("failed", "unloaded")
    losses = (why for kind, why, _, _ in _results(report, ()) if kind in kinds)
    return bool(report.load_errors) or any(why != NEEDS_NETWORK for why in losses)


def _results(report: RunReport, unsteady: Collection[str]) -> Iterator[tuple[str, str, int, str]]:
    kinds = {Outcome.SKIPPED: "skipped", Outcome.UNBUILT: "unloaded"}
    for result in report.results:
        if result.outcome is not Outcome.PASSED:
            why = _reason(result.message) or "no reason was given"
            yield kinds.get(result.outcome, "failed"), why, 1, result.id
        elif result.id in unsteady:
            yield "failed", _VARIES, 1, result.id


def _unloaded(report: RunReport, silent: dict[str, int]) -> Iterator[tuple[str, str, int, str]]:
    """Takes the files that each error explains out of `silent`. The narrowest errors go first."""
    reported = {result.path for result in report.results}
    for error in sorted(report.load_errors, key=lambda error: error.path not in silent):
        # An error in a helper, a folder or the test runner itself stands for the files below it.
        is_narrow = error.path in silent or any(is_under(p, (error.path,)) for p in silent)
        place = error.path if is_narrow else dirname(error.path)
        if error.path not in reported:
            own = [path for path in silent if not place or is_under(path, (place,))]
            tests = max(sum(map(silent.pop, own)), 1)
            yield "unloaded", _reason(error.message), tests, error.path or "the test runner"


def _files_without_results(report: RunReport, tree: Files, layout: Layout) -> dict[str, int]:
    """The suite's files that gave no result, each with how many tests it seems to define."""
    reported = {result.path for result in report.results}
    places = tuple(path for path in layout.suite_paths or (layout.root,) if path not in ("", "."))
    paths: Iterable[str] = (
        path
        for path in tree
        if path not in reported and path.endswith(layout.source_suffixes)
        if layout.role(path) is Role.TEST and (not places or is_under(path, places))
    )
    return {path: tests for path in paths if (tests := len(_TEST.findall(tree[path])))}


def _unfound(silent: dict[str, int], counts: TestCounts) -> tuple[str, ...]:
    tests = sum(silent.values())
    if tests <= _WORTH_A_NOTE * counts.total:
        return ()
    return (
        f"The test runner did not look at {counted(len(silent), 'file')} with about "
        f"{counted(tests, 'test')}: {listed(sorted(silent))}. "
        "If they belong to the suite, name them in stages.container.test_paths.",
    )


def _reason(message: str) -> str:
    if _NETWORK.search(message):
        return NEEDS_NETWORK
    if _REFUSED.search(message):
        return "it needs a server that is not running: see stages.container.services"
    return cause_line(message)[:_LONGEST_REASON]
