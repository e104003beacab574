"""The excision source: the base tree with one function's body cut out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stress_stack.domain.files import Role
from stress_stack.spec.top_level_keys import Spec
from stress_stack.tasks.candidate import Candidate, SourcePolicy, TargetTests, TaskChange
from stress_stack.tasks.made_input import with_functions_cut
from stress_stack.tasks.sources.function_candidates import (
    CoveredFunction,
    base_candidate,
    covered_functions,
)
from stress_stack.tasks.sources.ranking import Scored, size_score
from stress_stack.tasks.sources.source import (
    MOSTLY_TEXT,
    CandidatePool,
    Codebase,
    Dropped,
    TaskSource,
)
from stress_stack.tasks.statement.markdown import code
from stress_stack.tasks.statement.sections import StatementDraft

_LEAST_LINES = 3
_LEAST_TESTED = 0.6


@dataclass(frozen=True)
class ExcisionSource(TaskSource):
    name = "excision"
    policy = SourcePolicy(
        TargetTests.VISIBLE, needs_coverage=True, shares_base_tree=True, cuts_bodies=True
    )

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.excision_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        named_in_tests, base = _named_in_tests(codebase), codebase.tree.digest
        for function in covered_functions(codebase):
            name = f"excision-{function.name}"
            with pool.dropping(name, function.symbol.id):
                _check(codebase, function)
                # The body is cut below, and only for the candidates that make the ranking.
                change = TaskChange(name, self.name, self.policy, base, base, codebase.layout)
                change = replace(change, stubs=(function.symbol,), covering=function.tests)
                candidate = base_candidate(codebase, change, [function], len(function.body))
                pool.offer(Scored(candidate, _score(function, named_in_tests)))
        return pool.best(lambda candidate: _with_body_cut(codebase, candidate))

    @staticmethod
    def describe(draft: StatementDraft) -> Iterator[str]:
        (stub,) = draft.description.interface
        name = code(stub.symbol.shown_name)
        yield f"# Implement {name}"
        yield (
            f"{name} in {code(stub.symbol.path)} has no implementation: calling it fails, and so "
            "does all that relies on it. Write its body, and keep its signature."
        )
        yield from draft.declaration(stub)
        yield from draft.examples()


def _check(codebase: Codebase, function: CoveredFunction) -> None:
    if len(function.body) < _LEAST_LINES:
        raise Dropped(f"its body has fewer than {_LEAST_LINES} lines")
    if function.is_mostly_text:
        raise Dropped(MOSTLY_TEXT)
    function.check_tested()
    if len(function.tested) < _LEAST_TESTED * function.statements:
        share = f"{len(function.tested)} of {function.statements} statements"
        raise Dropped("tests run too little of it", share)
    if codebase.hides_tests and not function.symbol.doc.strip():
        raise Dropped("it has no documentation, and stages.mine.hide_tests is on")


def _named_in_tests(codebase: Codebase) -> set[str]:
    tree, language = codebase.tree, codebase.language
    names: set[str] = set()
    for path in tree:
        if codebase.layout.role(path) is Role.TEST and path.endswith(language.suffixes):
            names |= language.syntax.vocabulary(tree[path]).names
        elif lines := codebase.split.lines(tree, path):
            names |= language.syntax.vocabulary(tree[path], lines).names
    return names


def _score(function: CoveredFunction, named_in_tests: set[str]) -> float:
    symbol = function.symbol
    score = size_score(len(function.body)) + 2 * len(function.tested) / max(function.statements, 1)
    score += function.documentation_score
    score += function.test_score
    score += 0.3 * symbol.public + 0.4 * (symbol.name.rpartition(".")[2] in named_in_tests)
    return score


def _with_body_cut(codebase: Codebase, candidate: Candidate) -> Candidate:
    change = candidate.change
    cut = with_functions_cut(codebase.language.syntax, change, codebase.tree, change.stubs)
    return replace(candidate, change=cut)
