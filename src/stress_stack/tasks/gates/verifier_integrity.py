"""The verifier_integrity gate: the verifier that ships accepts the reference, on behaviour.

No sandbox has git history, a network or a second tree, so a pass here needs none of those.

To save a run, pass_after or deterministic makes one of its own with the verifier. Such a shared
run counts only if it finds nothing wrong. Otherwise each gate makes its own, and a test that
failed in the shared run is set aside whatever those show.

The verifier hides its tests' text from the code under test. A file is left readable only if a
test fails on the reference in every run that hides it, and passes without that.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from stress_stack.domain.files import INLINE_TESTS, Role
from stress_stack.domain.prose import counted
from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest
from stress_stack.tasks.gates.results import GatePass, Rejected, RequiredTests, passed
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.observe import Observations, request_for_tests
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate

_GATE = Gate.VERIFIER_INTEGRITY
_READABLE = "verifier_integrity-readable"


@dataclass(frozen=True)
class Verifier:
    """What a task's verifier runs, and what it lets a solution do to the test framework."""

    tests: frozenset[str]
    """Setting one aside later changes only whether it is required. It is still run, since the
    others may depend on it."""
    alterations: tuple[str, ...] | None = None
    """Those that the reference itself makes. None allows all, in order to find them out."""
    readable: frozenset[str] = frozenset()
    """The files of tests that are not hidden, since the reference or a test needs their text."""

    def request(self, task: PreparedTask, seen: Observations, tests: RequiredTests) -> RunRequest:
        carried = (INLINE_TESTS,) if task.language.inline else ()
        return replace(
            request_for_tests(task, seen, self.tests),
            required=tuple(sorted(tests.ids & self.tests)),
            targets=tuple(sorted(tests.targets & self.tests)),
            sources=tuple(path for path in task.fix.paths if path in task.input),
            test_timeout=task.environment.max_test_timeout,
            watchful=True,
            allowed_alterations=self.alterations,
            restore=task.layout.restore(*carried),
            hidden=tuple(sorted(self._test_code(task, seen) - self.readable)),
        )

    def _test_code(self, task: PreparedTask, seen: Observations) -> set[str]:
        """Only files that define its tests. Other code in a test folder may be a test's input."""
        paths = _files_of(self.tests, seen)
        code = {path for path in paths if path.endswith(task.language.suffixes)}
        carried = {p for p in task.verifier_files.entries if p.startswith(f"{INLINE_TESTS}/")}
        return {path for path in code if task.layout.role(path) is Role.TEST} | carried


@dataclass(frozen=True)
class VerifierRun:
    """A run of the verifier on the reference."""

    request: RunRequest
    report: RunReport

    @property
    def failing(self) -> set[str]:
        return set(self.request.required) - self.report.having(Outcome.PASSED)

    @property
    def is_clean(self) -> bool:
        return not (self.failing or self.report.tampering)


@dataclass(frozen=True)
class IntegrityPass(GatePass):
    verifier: Verifier


def verifier_integrity(
    task: PreparedTask,
    seen: Observations,
    tests: RequiredTests,
    runs: Runs,
    targets_run: VerifierRun | None = None,
    elsewhere_run: VerifierRun | None = None,
) -> IntegrityPass:
    """The last two are the runs that pass_after and deterministic made to be shared."""
    sound = without_source_readers(task, seen, tests)
    verifier = Verifier(sound.ids)
    request = verifier.request(task, seen, sound)
    made = _runs_until_one_counts(task, request, runs, targets_run, elsewhere_run)
    hiding = [run for run in (targets_run, elsewhere_run, *made) if run]
    last = made[-1]
    failing = {test for run in hiding for test in run.failing}
    always = last.failing.difference(*(run.report.having(Outcome.PASSED) for run in hiding))
    if always and request.hidden:
        # This run shows whether the hiding is what made them fail.
        plain = try_verifier(task, _READABLE, replace(request, hidden=()), runs)
        if need_text := always - plain.failing:
            last = _hiding_the_others(task, request, _files_of(need_text, seen), plain, runs)
            readable = frozenset(request.hidden).difference(last.request.hidden)
            verifier = replace(verifier, readable=readable)
            failing = (failing - need_text) | plain.failing
    report = last.report
    if report.tampering:
        reason = "the reference itself interferes with the test runner"
        raise Rejected(_GATE, reason, "; ".join(report.tampering)[:300])
    sound = sound.set_aside(failing, _GATE, "it does not pass under the verifier")
    detail = "the verifier accepts the reference, with no git history or network"
    if verifier.readable:
        detail += f"; {counted(len(verifier.readable), 'file')} of tests left readable"
    if lost := sound.lost_since(tests):
        detail += f"; {counted(lost, 'test')} set aside"
    return IntegrityPass(passed(detail), sound, replace(verifier, alterations=report.alterations))


def try_verifier(task: PreparedTask, name: str, request: RunRequest, runs: Runs) -> VerifierRun:
    return VerifierRun(request, runs.tests(name, task.solution, request, files=task.verifier_files))


def without_source_readers(
    task: PreparedTask, seen: Observations, tests: RequiredTests
) -> RequiredTests:
    return tests.set_aside(source_readers(task, seen), _GATE, "it reads the changed source as text")


def source_readers(task: PreparedTask, seen: Observations) -> set[str]:
    """The tests that read the changed source as text, and so would fail another solution."""
    fixed = set(task.fix.paths)
    return {result.id for result in seen.reference.results if fixed.intersection(result.reads)}


def _files_of(tests: Iterable[str], seen: Observations) -> set[str]:
    known = seen.reference.by_id
    return {known[test].path for test in tests if test in known}


def _hiding_the_others(
    task: PreparedTask, request: RunRequest, needed: set[str], plain: VerifierRun, runs: Runs
) -> VerifierRun:
    """A run that hides all but the `needed` files, if it does as well as `plain`; else `plain`."""
    others = tuple(path for path in request.hidden if path not in needed)
    if others not in ((), request.hidden):
        run = try_verifier(task, _GATE, replace(request, hidden=others), runs)
        if run.failing <= plain.failing:
            return run
    # Asking for it again costs nothing, and files it as this gate's evidence.
    return try_verifier(task, _GATE, plain.request, runs)


def _runs_until_one_counts(
    task: PreparedTask,
    request: RunRequest,
    runs: Runs,
    targets_run: VerifierRun | None,
    elsewhere_run: VerifierRun | None,
) -> list[VerifierRun]:
    """The last must show just how the reference alters the test framework under `request`."""
    # Alterations at another date need not be those in grading, so that run must show none.
    if elsewhere_run and elsewhere_run.is_clean and not elsewhere_run.report.alterations:
        # Asking for it again costs nothing, and files it as this gate's evidence too.
        return [try_verifier(task, _GATE, elsewhere_run.request, runs)]
    made = []
    if targets_run and targets_run.is_clean:
        # Without its targets and sources, the request is the same for all the base tree's tasks.
        common = replace(request, targets=(), sources=task.suite.sources)
        made.append(run := try_verifier(task, _GATE, common, runs))
        if run.is_clean and set(targets_run.report.alterations) <= set(run.report.alterations):
            return made
    return [*made, try_verifier(task, _GATE, request, runs)]
