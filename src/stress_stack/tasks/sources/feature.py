"""The feature source: the base tree without the code that only one group of tests reaches."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from posixpath import dirname

from stress_stack.domain.prose import listed
from stress_stack.domain.runner_protocol import TestResult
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
    CandidatePool,
    Codebase,
    Dropped,
    TaskSource,
    short_digest,
    slug,
)
from stress_stack.tasks.statement.markdown import code
from stress_stack.tasks.statement.sections import StatementDraft

_LEAST_TESTED = 0.6
_LEAST_LINES = 8
# The tests of a function this long are taken for a group too, wherever they are.
_LEAST_CENTRE_LINES = 10
_MOST_OF_SUITE = 0.6
_LEAST_LINES_IN_FILE = 20
_JOINED_LINES = 100
_TEST_WORDS = re.compile(r"\b(?:tests?|specs?)\b-?")


@dataclass(frozen=True)
class _Feature:
    name: str
    tests: frozenset[str]
    functions: tuple[CoveredFunction, ...]
    """The longest first."""

    @property
    def lines(self) -> int:
        return sum(len(function.body) for function in self.functions)

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(function.symbol.id for function in self.functions)


@dataclass(frozen=True)
class FeatureSource(TaskSource):
    name = "feature"
    policy = SourcePolicy(
        TargetTests.QUOTED, needs_coverage=True, shares_base_tree=True, cuts_bodies=True
    )

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.feature_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        base, taken = codebase.tree.digest, set[str]()
        for feature in _Finder(codebase).features():
            name = f"feature-{feature.name}"
            name += f"-{short_digest(repr(sorted(feature.ids)))}" * (name in taken)
            taken.add(name)
            with pool.dropping(name, feature.functions[0].symbol.id):
                if len(feature.functions) < 2 or feature.lines < _LEAST_LINES:
                    raise Dropped("too little code is reached by its tests alone")
                covering = sorted({test for each in feature.functions for test in each.tests})
                cut = tuple(
                    sorted((f.symbol for f in feature.functions), key=lambda s: (s.path, s.start))
                )
                # The code is cut below, and only for the candidates that make the ranking.
                change = TaskChange(name, self.name, self.policy, base, base, codebase.layout)
                change = replace(change, covering=tuple(covering), cut=cut)
                candidate = base_candidate(codebase, change, feature.functions, feature.lines)
                pool.offer(Scored(candidate, _score(feature)), [symbol.path for symbol in cut])
        syntax, tree = codebase.language.syntax, codebase.tree
        return pool.best(
            lambda c: replace(c, change=with_functions_cut(syntax, c.change, tree, c.change.cut))
        )

    @staticmethod
    def describe(draft: StatementDraft) -> Iterator[str]:
        description = draft.description
        stubs = sorted(description.facts.stubs, key=lambda s: (not s.public, s.start - s.end))
        names = list(dict.fromkeys(stub.shown_name.partition(".")[0] for stub in stubs))
        more = " and the rest of their feature" if len(names) > 3 else ""
        yield f"# Implement {listed(map(code, names[:3]))}{more}"
        files = listed(map(code, dict.fromkeys(stub.path for stub in stubs)), 6)
        yield (
            f"A part of the project is declared in {files}, but not yet written. Calling it fails, "
            "and so does all that relies on it. Write each body that is listed below, so that it "
            "does what its documentation and its callers expect. Keep the signatures, and add any "
            "helpers that you need."
        )
        if description.pages:
            yield f"The documentation describes it in {listed(map(code, description.pages), 4)}."
        yield from draft.interface()
        yield from draft.examples()


class _Finder:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        results = codebase.coverage.run.load(codebase.tree.objects).results
        # An example in documentation stays with its stub, so it belongs to any feature.
        example = codebase.split.example
        self._results = [r for r in results if not example(codebase.tree, r.path, r.line)]
        known = {result.id for result in self._results}
        self._tests_of = {
            function: frozenset(known.intersection(function.tests))
            for function in covered_functions(codebase)
            if function.tests and not function.runs_on_import and not function.is_mostly_text
            if len(function.tested) >= _LEAST_TESTED * function.statements
        }

    def features(self) -> list[_Feature]:
        """Each set of functions once, under the first name that is found for it."""
        groups = [self._reached_by(name, tests) for name, tests in _groups(self._results)]
        centres = [
            self._reached_by(function.name, tests)
            for function, tests in self._tests_of.items()
            if len(function.body) >= _LEAST_CENTRE_LINES
            and 0 < len(tests) <= _MOST_OF_SUITE * len(self._results)
        ]
        found: dict[frozenset[str], _Feature] = {}
        for feature in (*groups, *centres, *self._joined([*groups, *centres])):
            if feature.functions:
                found.setdefault(feature.ids, feature)
        return list(found.values())

    def _reached_by(self, name: str, tests: frozenset[str]) -> _Feature:
        own = [each for each, callers in self._tests_of.items() if callers and callers <= tests]
        kept = self._without_strays(own)
        return _Feature(name, tests, tuple(sorted(kept, key=lambda each: -len(each.body))))

    def _without_strays(self, functions: list[CoveredFunction]) -> list[CoveredFunction]:
        """A file with only a few lines that the rest does not call is tested in passing."""
        lines: Counter[str] = Counter()
        for function in functions:
            lines[function.symbol.path] += len(function.body)
        least = min(_LEAST_LINES_IN_FILE, max(lines.values(), default=0))
        main = [
            function.symbol.id for function in functions if lines[function.symbol.path] >= least
        ]
        near = {*main, *(each for name in main for each in self._codebase.neighbours.get(name, ()))}
        return [function for function in functions if function.symbol.id in near]

    def _joined(self, features: Sequence[_Feature]) -> Iterator[_Feature]:
        """Small features, each joined to others in its file or next to it in the call graph."""
        small = [each for each in features if 0 < each.lines < _JOINED_LINES]
        small.sort(key=lambda each: -each.lines)
        used: set[str] = set()
        for first in (each for each in small if used.isdisjoint(each.ids)):
            joined = first
            for other in small:
                is_new = used.isdisjoint(other.ids) and not other.ids <= joined.ids
                if is_new and joined.lines < _JOINED_LINES and self._are_related(joined, other):
                    joined = self._reached_by(f"{first.name}-and-more", joined.tests | other.tests)
            used |= joined.ids
            yield joined

    def _are_related(self, one: _Feature, other: _Feature) -> bool:
        paths = {function.symbol.path for function in one.functions}
        near = {each for name in one.ids for each in self._codebase.neighbours.get(name, ())}
        return other.functions[0].symbol.path in paths or not near.isdisjoint(other.ids)


def _groups(results: Iterable[TestResult]) -> Iterator[tuple[str, frozenset[str]]]:
    """The tests of each file, of each class or block within a file, and of each inner folder."""
    files: dict[str, set[str]] = defaultdict(set)
    inner: dict[tuple[str, str], set[str]] = defaultdict(set)
    for result in results:
        files[result.path].add(result.id)
        if owner := re.match(r"([^\[]+?)(?:::| > )", result.id.partition("::")[2]):
            inner[result.path, owner[1]].add(result.id)
    folders: dict[str, set[str]] = defaultdict(set)
    for path, tests in files.items():
        folders[dirname(path)] |= tests
        yield _name(PurePosixPath(path).name.partition(".")[0]), frozenset(tests)
    for (_, owner_name), tests in inner.items():
        yield _name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", owner_name)), frozenset(tests)
    everything = sum(map(len, files.values()))
    for folder, tests in folders.items():
        if len(tests) <= _MOST_OF_SUITE * everything:
            yield _name(PurePosixPath(folder).name), frozenset(tests)


def _name(text: str) -> str:
    return _TEST_WORDS.sub("", slug(text, 60)).strip("-") or slug(text) or short_digest(text)


def _score(feature: _Feature) -> float:
    """More for code that is documented and well tested, and less for a great many small parts."""
    functions, lines = feature.functions, feature.lines
    tested = sum(len(f.tested) for f in functions) / max(sum(f.statements for f in functions), 1)
    documented = sum(len(f.body) * f.documentation_score for f in functions) / lines
    return size_score(lines) + 3 * tested + documented - 0.02 * max(0, len(functions) - 15)
