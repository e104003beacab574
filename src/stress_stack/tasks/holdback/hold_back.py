"""Holding checks back: the whole procedure, from a task's targets to what its solver is given.

cover the fix's traits → trim → derive, if too few are left → try the choices → quote
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import Outcome, without_parameters
from stress_stack.domain.symbols import Choice, ChoiceKind
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import TargetTests
from stress_stack.tasks.code_change import innermost
from stress_stack.tasks.gates.results import Rejected, first_problem
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.holdback.cases import TestCase, read_cases
from stress_stack.tasks.holdback.choices import choices_of, try_choices, varied_wording
from stress_stack.tasks.holdback.cover import Traits, cover, table_traits
from stress_stack.tasks.holdback.derive import DerivedCheck, DerivedTests, Deriver
from stress_stack.tasks.holdback.examples import Quoter
from stress_stack.tasks.holdback.replay import VisibleChecks, unanswered
from stress_stack.tasks.holdback.shown_runs import ShownRuns, trim, with_shown_tests
from stress_stack.tasks.holdback.split import CheckSplit, text_of
from stress_stack.tasks.holdback.symptoms import symptoms
from stress_stack.tasks.observe import Observations, request_for_files, with_short_timeout
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import CheckCounts, DemandedValue, Disclosure, Gate

# With this many held-back checks, a table with a lucky default is unlikely to pass them all.
_ENOUGH = 5
# Each held-back case is run on every variation of the fix. Where hundreds of tests run it only in
# passing, those that name it are the ones to hold back.
_MOST_HELD = 300
_MOST_HELD_OF_VISIBLE = 15
_ROUNDS = 2
_ROUNDS_IF_TOO_FEW = 6
_QUOTED_LINES = {TargetTests.QUOTED: 60, TargetTests.HIDDEN: 300}


@dataclass(frozen=True)
class HeldBack:
    input: Tree
    """The tree that a solver gets."""
    derived: DerivedTests
    unanswered: frozenset[str]
    """The repository's own targets that a replay of the visible checks would fail."""
    is_recorded: bool
    """That was found from the calls that the tests really make, and not only from their text."""
    disclosure: Disclosure
    counts: CheckCounts
    experiments: int


@dataclass(frozen=True)
class _Decision:
    split: CheckSplit
    derived: list[DerivedCheck]
    unanswered: dict[str, int]
    demanded: tuple[Choice, ...] = ()
    experiments: int = 0

    @property
    def held(self) -> int:
        return len(self.derived) + sum(self.unanswered.values())


def hold_back(
    task: PreparedTask, seen: Observations, targets: frozenset[str], runs: Runs, *, widely: bool
) -> HeldBack:
    """`widely` derives checks even if enough are held back, and of old behaviour too."""
    shown, cases = ShownRuns(task, seen, runs), read_cases(task, seen, targets)
    choices = [] if task.policy.shows_only_symptom else choices_of(task)
    traits = Traits(task, seen.coverage, choices)
    deriver = Deriver(shown, traits)
    decision = None
    if task.policy.target_tests is TargetTests.VISIBLE:
        decision = _completed(deriver, CheckSplit(tuple(cases)), choices, widely)
    if decision is None or decision.held < 2:
        other = _completed(deriver, _first_split(shown, cases, traits), choices, widely)
        decision = other if decision is None or other.held > decision.held else decision
    start, disclosure = _disclosed(shown, decision)
    return HeldBack(
        start,
        deriver.written(decision.derived),
        frozenset(decision.unanswered),
        bool(seen.calls),
        disclosure,
        _counts(decision),
        decision.experiments,
    )


def _first_split(shown: ShownRuns, cases: Sequence[TestCase], traits: Traits) -> CheckSplit:
    if shown.task.policy.shows_only_symptom:
        return _settled(shown, symptoms(shown, cases))
    kept = shown.seen.input.having(Outcome.PASSED) & shown.seen.reference.having(Outcome.PASSED)
    counting = {case for case in cases if case.is_target or kept.issuperset(case.ids)}
    of_rows = table_traits(shown.task, cases, shown.seen.input)
    own = {c: traits.of(c).union(of_rows.get(c, ())) for c in counting}
    split = cover(shown.task, cases, {case: own.get(case, frozenset()) for case in cases})
    held = [case for case in cases if case.is_target and case in split.hidden]
    held.sort(key=lambda case: not shown.task.fix.is_named_in(text_of(shown.task, case)))
    is_visible = shown.task.policy.target_tests is TargetTests.VISIBLE
    split = split.showing(held[_MOST_HELD_OF_VISIBLE if is_visible else _MOST_HELD :])
    is_enough = len(held) >= _ENOUGH
    rounds = _ROUNDS if is_enough else _ROUNDS_IF_TOO_FEW
    return _settled(shown, trim(shown, split, traits, rounds, only_repeats=is_enough))


def _completed(
    deriver: Deriver, split: CheckSplit, choices: Sequence[Choice], widely: bool
) -> _Decision:
    """Trying the choices may show checks that were held back, and then more must be derived."""
    shown, derived = deriver.shown, list[DerivedCheck]()
    decision = _decided(shown, split, derived)
    for _ in range(2):
        if widely or decision.held < _ENOUGH:
            visible = VisibleChecks.of(shown, split)
            derived = deriver.derive(split, visible)
            derived += deriver.derive_from_kept(visible) if widely else []
        if not (derived or split.hidden or split.trimmed):
            return decision
        tried = try_choices(shown, split, choices)
        untold = [*tried.unnoticed, *varied_wording(shown.task, choices, tried.demanded)]
        derived = deriver.blind_to(derived, untold)
        is_same, split = tried.split == split, _settled(shown, tried.split)
        decision = replace(
            _decided(shown, split, derived), demanded=tried.demanded, experiments=tried.count
        )
        if is_same or decision.held >= _ENOUGH:
            break
    return decision


def _decided(shown: ShownRuns, split: CheckSplit, derived: list[DerivedCheck]) -> _Decision:
    if not (split.hidden or split.trimmed):
        return _Decision(split, derived, {})
    visible = VisibleChecks.of(shown, split)
    derived = [check for check in derived if visible.lacks(check.texts, ())]
    return _Decision(split, derived, unanswered(shown, split, visible, _ENOUGH - len(derived)))


def _settled(shown: ShownRuns, split: CheckSplit) -> CheckSplit:
    """Show more, until what is shown passes on the reference and still fails on the input."""
    while split.hidden or split.trimmed:
        report, before = shown.on_reference(split), shown.on_input(split)
        broken = shown.broken(split, report)
        passing = before.having(Outcome.PASSED)
        silent = [c for c in split.trimmed if c.is_target and passing.issuperset(c.ids)]
        if not broken and not silent:
            break
        paths = {case.path for case in broken}
        needed = [case for case in (*broken, *silent) if case in split.trimmed]
        needed = needed or [case for case in split.hidden if case.path in paths]
        if not needed:
            reason = "its shown checks fail without those that are held back"
            raise Rejected(Gate.FAIR, reason, first_problem(report, broken[0].ids))
        split = split.showing(needed)
    return split


def _disclosed(shown: ShownRuns, decision: _Decision) -> tuple[Tree, Disclosure]:
    """The shown checks are all quoted if they fit. Otherwise the input gets them as tests."""
    task, split = shown.task, decision.split
    quoter, where = Quoter.of(shown, split), task.policy.target_tests
    examples = quoter.every(_QUOTED_LINES[where]) if where in _QUOTED_LINES else None
    if examples is None and where is TargetTests.HIDDEN:
        raise Rejected(Gate.FAIR, "the checks that must be shown can't all be quoted")
    in_input = [case for case in split.shown if case.is_target]
    if examples is None:
        start = with_shown_tests(task, quoter.tests, _unloadable(shown))
    elif task.policy.shares_base_tree:
        start = with_shown_tests(task, shown.tree(split.with_none_shown()), set())
        in_input = [case for case in in_input if not case.is_removable]
    else:
        start, in_input = task.input, [case for case in in_input if case.is_visible]
    examples = [*(examples or quoter.few()), *quoter.of_documentation()]
    files = Counter(case.path for case in in_input if case.definition or case.is_visible)
    in_view = "\n".join(text_of(task, case) for case in in_input)
    told = (
        _told(task, choice) for choice in decision.demanded if _is_worth_telling(choice, in_view)
    )
    # A lone digit, with no place to go with it, says less than the check that is shown for it.
    values = (each for each in told if each.place or len(each.value) > 1)
    return start, Disclosure(
        tuple(examples),
        tuple(path for path, _ in files.most_common()),
        tuple(dict.fromkeys(values)),
        _contradicted(shown, start),
        any(shown.documented_example(case) for case in in_input if case.path in files),
    )


def _is_worth_telling(choice: Choice, in_view: str) -> bool:
    """A key or a separator means nothing out of its place, so a shown check must tell it."""
    if choice.kind is ChoiceKind.NUMBER:
        return choice.value != "2"
    is_in_view = all(word in in_view for word in choice.words)
    return choice.kind in (ChoiceKind.MESSAGE, ChoiceKind.ERROR) and not is_in_view


def _told(task: PreparedTask, choice: Choice) -> DemandedValue:
    path = choice.variation.path
    function = innermost((f for f in task.fix.functions if f.path == path), choice.variation.line)
    known = {stub.id for stub in task.stubs}
    place = function.shown_name if function and function.id in known else ""
    return DemandedValue(choice.kind, choice.value, place)


def _unloadable(shown: ShownRuns) -> set[str]:
    """The changed test files of which nothing runs on the input."""
    seen = shown.seen
    ran = {r.path for r in seen.input.results if r.outcome in (Outcome.PASSED, Outcome.FAILED)}
    paths = {r.path for r in seen.reference.results if r.outcome is Outcome.PASSED} - ran
    if not shown.task.language.modules.folder_is_module:
        return paths
    folders = {path.rpartition("/")[0] for path in paths} - {p.rpartition("/")[0] for p in ran}
    return {path for path in shown.task.solution if path.rpartition("/")[0] in folders}


def _contradicted(shown: ShownRuns, start: Tree) -> tuple[str, ...]:
    """Run the input's own tests on the reference's code, if the change rewrote any of them."""
    task, solution = shown.task, shown.task.solution
    old = [path for path in task.split.changed_tests(solution, start) if path in start]
    is_rewritten = (p not in solution or changed_lines(start, solution, p).removed for p in old)
    if task.policy.shares_base_tree or not any(is_rewritten):
        return ()
    tests = [
        p for p in solution.differences(start) if task.layout.role(p) in (Role.TEST, Role.RUNNER)
    ]
    tree = solution.edit({path: start.entries.get(path) for path in tests})
    tree = tree.edit(task.split.carried(start, start))
    request = task.environment.whole_suite(start)
    if all(path.endswith(task.language.suffixes) for path in old):
        request = request_for_files(task, request, old)
    request = with_short_timeout(replace(request, watched=()), shown.seen)
    after = shown.runs.tests("input-tests-on-reference", tree, request, wrong_code=True)
    fine = (Outcome.PASSED, Outcome.SKIPPED)
    failing = [result for result in after.results if result.outcome not in fine]
    if not failing and not after.load_errors:
        return ()
    before = shown.runs.tests("input-tests", start, request, wrong_code=True)
    passing = [result for result in before.results if result.outcome is Outcome.PASSED]
    broken = [result for result in passing if after.outcome(result.id) not in fine]
    names = (r.id if after.outcome(r.id) is Outcome.FAILED else r.path for r in broken)
    return tuple(dict.fromkeys(map(without_parameters, names)))


def _counts(decision: _Decision) -> CheckCounts:
    split = decision.split
    sizes = {case: max(len(case.parts), 1) for case in split.cases if case.is_target}
    held = sum(
        size if case in split.hidden else len(split.trimmed.get(case, ()))
        for case, size in sizes.items()
    )
    derived = len(decision.derived)
    return CheckCounts(sum(sizes.values()) - held, held + derived, derived)
