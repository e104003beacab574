"""Made-up tasks, observations and runs, for testing a gate with no sandbox."""

import textwrap
from dataclasses import dataclass, replace

import pytest

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest, TestResult
from stress_stack.environment.run_tests import TestEnvironment, TestRun
from stress_stack.sandbox.process import Limits
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import SourcePolicy, TargetTests, TaskChange
from stress_stack.tasks.gates.results import Rejected, RequiredTests
from stress_stack.tasks.gates.sandbox_runs import VariantRun
from stress_stack.tasks.prepare import prepare

# No source has these names or exactly these policies, which shows that no gate asks for one.
COMMIT = SourcePolicy(TargetTests.QUOTED, must_be_cohesive=True)
BASE_TREE = SourcePolicy(TargetTests.VISIBLE, shares_base_tree=True)

TESTS = "tests/test_fees.py"
WRONG = "def fee(weight):\n    return 0\n"
RIGHT = """\
def fee(weight):
    rounded_weight = max(weight, 1)
    charge_in_cents = rounded_weight * 35
    return charge_in_cents + 100
"""
BEFORE = {"fees.py": WRONG}
AFTER = {"fees.py": RIGHT, TESTS: "from fees import fee\ndef test_a(): assert fee(2) == 170\n"}


def tree(objects, files):
    encoded = {
        path: text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        for path, text in files.items()
    }
    return Tree.of(objects, encoded)


def prepared(objects, before=BEFORE, after=AFTER, policy=COMMIT, covering="", **capabilities):
    """`after` is laid over `before`. `capabilities` are those of the test runner."""
    python = language("python")
    python = replace(python, runner=replace(python.runner, **capabilities))
    layout = Layout(python.suffixes, test_folders=("tests",))
    start, solution = tree(objects, before), tree(objects, before | after)
    change = TaskChange("a-task", "made-up", policy, start.digest, solution.digest, layout)
    environment = TestEnvironment("python", None, None, None, layout, Limits())
    return prepare(objects, replace(change, covering=tuple(covering.split())), python, environment)


def ids(text):
    return frozenset(text.split())


def required(targets="a", kept="", regressions=""):
    return RequiredTests(ids(targets), ids(kept), ids(regressions))


def result(test, outcome=Outcome.PASSED, path=TESTS, line=2, **fields):
    return TestResult(test, outcome, path, line, **fields)


def report(passed="", *more, **fields):
    """`report("a b", failed="c")`: ids by outcome. `more` are whole results."""
    outcomes = {Outcome.PASSED: passed} | {o: fields.pop(o) for o in Outcome if o in fields}
    results = [result(test, outcome) for outcome, text in outcomes.items() for test in text.split()]
    return RunReport((*results, *more), **fields)


def many(count):
    return " ".join(f"other{number}" for number in range(count))


def variant_run(failed="", outcome=Outcome.FAILED, unloaded="", accepted=None):
    accepted = not (failed or unloaded) if accepted is None else accepted
    failures = dict.fromkeys(failed.split(), outcome)
    return VariantRun(TestRun("report", "log", accepted), failures, ids(unloaded))


@dataclass(frozen=True)
class Asked:
    name: str
    tree: Tree
    request: RunRequest
    files: Tree | None
    attempt: int
    wrong_code: bool


class ScriptedRuns:
    """Answers a gate from a table, by the run's name. A run that is not in it fails the test.

    An answer is a report, or a list of them to give in turn. `judge` is called with each wrong
    solution's name and the last request, and `installed` is the environment's files.
    """

    def __init__(self, answers=None, judge=None, installed=None):
        self._answers = dict(answers or {})
        self._judge = judge
        self._installed = installed
        self.asked = []
        self.batches = []

    @property
    def names(self):
        return [asked.name for asked in self.asked]

    def tests(self, name, tree, request, *, files=None, attempt=0, wrong_code=False):
        answer = self._answers[name]
        answer = answer[self.names.count(name)] if isinstance(answer, list) else answer
        self.asked.append(Asked(name, tree, request, files, attempt, wrong_code))
        return answer

    def variants(self, purpose, tree, requests, variants, allowed, vital):
        names = [variant.title.removeprefix("A wrong solution: ") for variant in variants]
        if names:
            self.batches.append((names, requests))
        return [self._judge(name, requests[-1]) for name in names]

    def search(self, lines, suffixes):
        files = self._installed.items()
        return {path: {line for line in lines if line.decode() in text} for path, text in files}


def rejection(gate, *arguments, **options):
    """What the gate rejects with, as one line: "fair: the reason | the detail"."""
    with pytest.raises(Rejected) as raised:
        gate(*arguments, **options)
    found = raised.value.rejection
    return f"{found.gate}: {found.reason} | {found.detail}".removesuffix(" | ")
