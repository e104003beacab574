"""The strong gate: the tests reject trivial bodies, and most mutants of the fix.

It goes function by function, so that one untested function among many is seen.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from stress_stack.domain.files import Files
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.runner_protocol import Outcome, RunRequest, without_parameters
from stress_stack.domain.symbols import Mutant, Symbol
from stress_stack.environment.mutant_batches import UnreliableError, Variant
from stress_stack.environment.run_tests import TestRun
from stress_stack.tasks.code_change import innermost
from stress_stack.tasks.gates.joint_mutants import noticing, some_of_each_file
from stress_stack.tasks.gates.results import (
    LEAST_PART,
    Rejected,
    RequiredTests,
    UnfitFunctions,
    not_applicable,
    passed,
)
from stress_stack.tasks.gates.sandbox_runs import Runs, VariantRun
from stress_stack.tasks.made_input import faults_alone
from stress_stack.tasks.observe import Observations, request_to_fail_fast
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate, GateResult, StrengthSample, Strictness

_GATE = Gate.STRONG
_DRAWS_PER_MUTANT = 3
_FIRST_TESTS = 12
# With more functions than this, emptying them all at once says little.
_MOST_AT_ONCE = 3
_MOST_SAMPLES = 3
_MOST_UNTESTED = 0.25
# With this many other tests, it pays to try the likely ones on their own.
_LARGE_SUITE = 200


@dataclass(frozen=True)
class StrongPass:
    result: GateResult
    sample: StrengthSample
    evidence: dict[str, TestRun]
    """The last run of each wrong solution that counted."""


def strong(
    task: PreparedTask,
    seen: Observations,
    tests: RequiredTests,
    runs: Runs,
    strictness: Strictness,
    screened: Mapping[str, VariantRun],
) -> StrongPass:
    """Of the screen's runs, only those that rested on a test since set aside are made again."""
    valid = {name: run for name, run in screened.items() if _still_holds(run, seen, tests)}
    sampler = _Sampler(task, seen, tests.targets, runs, strictness, valid)
    try:
        sample = sampler.sample(tests.ids)
    except UnreliableError:
        reason = "the reference failed its tests when they were run again"
        raise Rejected(Gate.DETERMINISTIC, reason) from None
    built = [sampler.tried[name].stored for name in sampler.counted]
    if not built:
        why = "the fix has no body to empty and no line to mutate"
        return StrongPass(not_applicable(why), sample, {})
    killed = f"{sample.mutants - len(sample.survivors)} of {counted(sample.mutants, 'mutant')}"
    detail = f"the tests reject {killed}, and all {sample.trivial_bodies} trivial bodies"
    if sample.untested:
        detail += f"; no test checks {listed(sample.untested)}"
    return StrongPass(
        passed(detail),
        sample,
        {f"strong-{number:02}": run for number, run in enumerate(built, 1)},
    )


def screen_strength(
    task: PreparedTask,
    seen: Observations,
    targets: frozenset[str],
    runs: Runs,
    strictness: Strictness,
    unsteady: frozenset[str],
    tried: dict[str, VariantRun],
) -> None:
    """Reject early what is weak with all the tests, since the other gates only take tests away.

    It adds its runs to `tried` by the wrong solution's name, for `strong` to use again. Those that
    are there already, from a larger cut of the same code, still hold if they are of one function.
    """
    tests = task.restored_tests(seen.reference) & seen.reference.having(Outcome.PASSED)
    unloaded = {error.path for error in seen.input.load_errors}
    tests = frozenset(test for test in tests if seen.reference.by_id[test].path not in unloaded)
    for name in trivial_bodies(task):
        tried.pop(name, None)
    sampler = _Sampler(task, seen, targets, runs, strictness, tried)
    # An unsteady test that this run lacks has an id that varies, and is here under another.
    tables = {without_parameters(test) for test in unsteady.difference(seen.reference.by_id)}
    doubtful = {test for test in tests - targets if without_parameters(test) in tables}
    with suppress(UnreliableError):  # A test is unsteady, and another gate will set it aside.
        sampler.sample(tests - unsteady - doubtful)


def trivial_bodies(task: PreparedTask) -> dict[str, Variant]:
    """The reference with every changed function doing no work, once for each way, by name."""
    edits: dict[str, dict[str, bytes]] = {}
    for file in task.fix.files if len(task.fix.functions) <= _MOST_AT_ONCE else ():
        if functions := file.functions:
            for way, text in task.language.syntax.trivial_bodies(file.after, functions).items():
                edits.setdefault(way, {})[file.path] = text
    return {way: _wrong_solution(task, way, files) for way, files in edits.items()}


def function_bodies(task: PreparedTask) -> dict[str, Variant]:
    """By id, the reference with just that function doing no work, or with its fault still in it."""
    syntax, sources = task.language.syntax, task.fix.sources
    if len(task.fix.functions) < 2:
        return {}
    if task.change.faults:
        return faults_alone(syntax, task.change, task.solution)
    found = {}
    for function in task.fix.functions:
        ways = syntax.trivial_bodies(sources[function.path], [function])
        for way, text in list(ways.items())[:1]:
            found[function.id] = _wrong_solution(
                task, f"{function.id}: {way}", {function.path: text}
            )
    return found


def drawn_mutants(
    task: PreparedTask, wanted: int, without: Collection[str] = ()
) -> dict[str, Variant]:
    """A seeded sample by name, and after it spares to replace those that can't be built.

    The functions take turns, but for those whose ids are in `without`.
    """
    sources, chance = task.fix.sources, random.Random(task.change.id)
    groups: dict[str, list[Mutant]] = {}
    for file in task.fix.files:
        for mutant in task.language.syntax.mutants(file.path, file.after, file.added):
            owner = innermost(file.new_symbols, mutant.line)
            # The input itself is known to fail, and would only flatter the tests.
            if mutant.apply(file.after) != file.before:
                groups.setdefault(owner.id if owner else file.path, []).append(mutant)
    turns = [chance.sample(own, len(own)) for name, own in groups.items() if name not in without]
    chance.shuffle(turns)
    drawn = [mutant for row in zip_longest(*turns) for mutant in row if mutant]
    variants: dict[str, Variant] = {}
    for mutant in drawn[: wanted * _DRAWS_PER_MUTANT]:
        name = f"{mutant.path}:{mutant.line}: {mutant.description}"
        while name in variants:
            name += ", again"
        edit = {mutant.path: mutant.apply(sources[mutant.path])}
        variants[name] = _wrong_solution(task, name, edit)
    return variants


@dataclass(frozen=True)
class _Sampler:
    """Runs wrong solutions until there are enough, or until the tests are known to be weak."""

    task: PreparedTask
    seen: Observations
    targets: frozenset[str]
    runs: Runs
    strictness: Strictness
    tried: dict[str, VariantRun]
    """The last run of each wrong solution, by its name. `sample` adds to it."""
    counted: list[str] = field(default_factory=list)
    """The names of those that the sample came to be made of."""

    def sample(self, tests: frozenset[str]) -> StrengthSample:
        """A wrong solution that can't be built says nothing of the tests, so another is drawn."""
        if not self.task.policy.shares_base_tree:  # A cut needs all its unfit functions at once.
            _untested(self.task, self.seen, ())  # Coverage alone may reject it, with no run.
        alone = function_bodies(self.task)
        if pending := {name: each for name, each in alone.items() if name not in self.tried}:
            self._try(pending, tests, self.targets, len(pending), ())
        untested = _untested(self.task, self.seen, self._accepted(alone))
        rejected = len(set(self._usable(alone)) - set(untested))
        least = self.strictness.mutants
        wanted = max(least, min(len(self.task.fix.functions), _MOST_SAMPLES * least))
        bodies, draws = trivial_bodies(self.task), drawn_mutants(self.task, wanted, untested)
        while True:
            trivial, mutants = self._usable(bodies), self._usable(draws)[:wanted]
            allowed = math.floor(len(mutants) * (1 - self.strictness.min_strength) + 1e-9)
            if accepted := self._accepted(trivial):
                raise Rejected(_GATE, "its tests accept a trivial body", listed(accepted))
            if len(survivors := self._accepted(mutants)) > allowed:
                detail = f"at least {len(survivors)} of {len(mutants)}: {'; '.join(survivors)}"
                raise Rejected(_GATE, "its tests accept too many mutants of the fix", detail)
            pending = {n: (bodies | draws)[n] for n in trivial + mutants if n not in self.tried}
            if not pending:
                self.counted.extend([*self._usable(alone), *trivial, *mutants])
                return StrengthSample(
                    len(trivial) + rejected, len(mutants), tuple(survivors), untested
                )
            likely = self.targets
            if self.task.policy.shares_trivial_bodies and not bodies.keys().isdisjoint(pending):
                # With no mutants and no regard to targets, the batch is the same for every
                # candidate of this function, and so is run once.
                pending = {name: pending[name] for name in pending if name in bodies}
                likely = self.seen.covering
            self._try(pending, tests, likely, allowed - len(survivors), bodies.keys())

    def _usable(self, names: Iterable[str]) -> list[str]:
        return [n for n in names if n not in self.tried or _was_built(self.tried[n], self.seen)]

    def _accepted(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.tried and self.tried[name].accepted]

    def _try(
        self,
        pending: dict[str, Variant],
        tests: frozenset[str],
        likely: frozenset[str],
        allowed: int,
        vital: Collection[str],
    ) -> None:
        """It stops once one of `vital` is accepted, or more than `allowed` of the others.

        The `likely` tests are tried first, since they will reject most wrong solutions.
        """
        reaching = _known_to_reach(self.task, self.seen, tests)
        if self.task.language.runner.selects_tests:
            with suppress(UnreliableError):
                pending, reaching = self._narrowed(pending, reaching, likely)
        if not pending:
            return
        leading = sum(name in vital for name in pending)
        try:
            self.tried.update(self._run(pending, reaching, likely, allowed, leading))
        except UnreliableError:  # The narrowed tests may pass only among the others.
            if reaching == tests:
                raise
            self.tried.update(self._run(pending, tests, likely, allowed, leading))

    def _narrowed(
        self, pending: dict[str, Variant], tests: frozenset[str], likely: frozenset[str]
    ) -> tuple[dict[str, Variant], frozenset[str]]:
        """Those that a few tests of a large suite accept, and the tests that might not.

        Each would cost a run of the whole suite, so that is run once, on all of them together.
        """
        near = (self.seen.covering | self.targets) & tests
        if len(near) >= _LARGE_SUITE:
            near = frozenset(_few_tests(self.task, self.seen, likely & tests))
        is_first = True
        while near and len(tests - near) >= _LARGE_SUITE:
            runs = self._run(pending, near, likely, len(pending), 0)
            self.tried.update((name, run) for name, run in runs.items() if not run.accepted)
            had, pending = len(pending), {n: pending[n] for n, r in runs.items() if r.accepted}
            if len(pending) == had and not is_first:
                break
            fewer = noticing(self.task, self.seen, tests, list(pending.values()), self.runs)
            if not fewer:
                self.tried.update(runs)
                return {}, fewer
            if fewer == tests:
                break
            tests, near, is_first = fewer, some_of_each_file(self.seen, fewer), False
        return pending, tests

    def _run(
        self,
        wrong: dict[str, Variant],
        tests: frozenset[str],
        likely: frozenset[str],
        allowed: int,
        vital: int,
    ) -> dict[str, VariantRun]:
        requests = _widening_requests(self.task, self.seen, likely, tests)
        variants = list(wrong.values())
        runs = self.runs.variants(_GATE, self.task.solution, requests, variants, allowed, vital)
        return dict(zip(wrong, runs, strict=False))


def _untested(task: PreparedTask, seen: Observations, accepted: Collection[str]) -> tuple[str, ...]:
    """The functions whose change no test checks, if the task can do with that. Otherwise reject."""
    found: dict[str, int] = {}
    is_serious = task.policy.shares_base_tree
    for file in task.fix.files if len(task.fix.functions) > 1 else ():
        old = {symbol.name for symbol in file.old_symbols}
        for function in file.functions:
            added = file.added_in(function)
            unrun = _unrun_statements(seen, function, added)
            if function.id in accepted or unrun >= LEAST_PART:
                found[function.id] = len(added)
                is_asked = unrun >= LEAST_PART or (function.public and function.name not in old)
                is_serious |= is_asked and not task.policy.allows_untested_parts
    if found and (is_serious or sum(found.values()) > _MOST_UNTESTED * task.fix.lines):
        raise UnfitFunctions(_GATE, "no test checks a part of the fix", listed(found), found)
    return tuple(found)


def _unrun_statements(seen: Observations, function: Symbol, added: frozenset[int]) -> int:
    """How many it gains, if no test runs any. Tracing misses what runs in another process."""
    if seen.coverage is None or not seen.covering or seen.coverage.tests(function.path, added):
        return 0
    return len(added & seen.coverage.statements(function.path))


def _wrong_solution(task: PreparedTask, name: str, files: Files) -> Variant:
    return Variant.of(task.fix.sources, files, f"A wrong solution: {name}")


def _was_built(run: VariantRun, seen: Observations) -> bool:
    outcomes = set(run.failures.values())
    if run.accepted or outcomes - {Outcome.UNBUILT}:
        return True
    return not outcomes and run.unloaded <= {error.path for error in seen.reference.load_errors}


def _still_holds(run: VariantRun, seen: Observations, tests: RequiredTests) -> bool:
    """Whether these tests, which are among those of the run, would come to the same verdict."""
    if run.accepted or not _was_built(run, seen):
        return True
    # If it names no test, as after a crash, any that has been set aside may have been the cause.
    return not tests.ids.isdisjoint(run.failures) if run.failures else not tests.aside


def _widening_requests(
    task: PreparedTask, seen: Observations, likely: frozenset[str], tests: frozenset[str]
) -> tuple[RunRequest, ...]:
    """A few likely tests, then the covering tests, then all."""
    narrower: list[Collection[str]] = []
    if task.language.runner.selects_tests:
        few = _few_tests(task, seen, likely & tests)
        covering = (seen.covering | likely) & tests
        narrower += [few] if few else []
        narrower += [covering] if len(few) < len(covering) < len(tests) / 2 else []
    requests = (request_to_fail_fast(task, seen, each) for each in (*narrower, tests))
    return tuple(dict.fromkeys(replace(request, sources=()) for request in requests))


def _few_tests(task: PreparedTask, seen: Observations, tests: frozenset[str]) -> list[str]:
    """Some from one file, and for a fix of several functions enough to run all the lines."""
    paths = {test: seen.reference.by_id[test].path for test in sorted(tests)}
    commonest = [path for path, _ in Counter(paths.values()).most_common(1)]
    few = [test for test, path in paths.items() if path in commonest][:_FIRST_TESTS]
    if seen.coverage and len(task.fix.functions) > 1:
        for file in task.fix.files:
            for line in sorted(file.added):
                running = seen.coverage.tests(file.path, [line]) & tests
                few += [min(running)] if running and running.isdisjoint(few) else []
    return few


def _known_to_reach(
    task: PreparedTask, seen: Observations, tests: frozenset[str]
) -> frozenset[str]:
    """A test that never runs a function, and passes with its body cut, sees no fault in it."""
    if not task.policy.cuts_bodies:
        return tests
    return tests - (seen.input.having(Outcome.PASSED) - seen.covering) or tests
