"""The step that writes a task's statement, and puts that through the gates on statements."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.gates.statement import fair_statement, no_leak_in_statement
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.sources.registry import SOURCES
from stress_stack.tasks.statement.description import Description
from stress_stack.tasks.statement.sections import StatementDraft
from stress_stack.tasks.validation_result import GateRejection, StatementFacts

# One back end may serve several languages, which a code fence must tell apart.
_FENCES = {".c": "c", ".tsx": "tsx", **dict.fromkeys((".ts", ".mts", ".cts"), "typescript")}


@dataclass(frozen=True)
class Statement:
    text: str
    rejection: GateRejection | None = None


@dataclass(frozen=True)
class WriteStatement(Step[Statement]):
    """It runs no test: all that it needs of the gates' runs is in `facts`."""

    kind = "statement"

    change: TaskChange
    language: str
    input: Digest
    """The tree that a solver gets."""
    facts: StatementFacts

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.language).plugins

    def run(self, context: Context) -> Statement:
        objects, change, facts = context.objects, self.change, self.facts
        backend = language(self.language)
        start, solution = Tree(objects, self.input), Tree(objects, change.solution)
        with_tests = Tree(objects, facts.input_with_tests)
        fix = Fix.between(backend.syntax, with_tests, solution, change.layout, backend.inline)
        leaks = LeakMatcher(fix)

        description = Description(change, start, solution, fix, leaks, facts)
        fence = _FENCES.get(PurePosixPath(fix.main.path).suffix, backend.shown_name.lstrip("."))
        draft = StatementDraft(fence, description, backend.test_program)
        text = draft.statement(SOURCES[change.source].describe(draft))

        try:
            fair_statement(description)
            no_leak_in_statement(text, leaks, start)
        except Rejected as rejected:
            return Statement(text, rejected.rejection)
        return Statement(text)
