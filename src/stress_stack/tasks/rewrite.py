"""The rewrite stage: a role's wording of each statement, kept only if it is fair and no leak."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stress_stack.agents.models.messages import system, user
from stress_stack.backends.language import language, plugins_of
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.model_access import ModelAccess, ModelChoice, with_cost
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.gates.statement import fair_rewording, no_leak_in_rewording
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.statement.markdown import printable
from stress_stack.tasks.statement.sections import JUDGING_HEADING
from stress_stack.tasks.validation_queue import Validated
from stress_stack.tasks.validation_result import GateRejection

if TYPE_CHECKING:  # The client imports httpx, which `plan` should not wait for.
    from stress_stack.agents.models.client import ModelClient


_CLOSING = f"\n\n{JUDGING_HEADING}\n"
# The model is never shown the solution, so it can leak only what it guesses.
_BRIEF = """\
Rewrite this task as a clear, self-contained issue in Markdown, starting with a # title.
Say what is wanted, and never how to do it. Leave out no requirement, and add none.
Keep every code block, and everything in backticks, exactly as it is. Add no code of your own.
Reply with the issue alone."""


@dataclass(frozen=True)
class Wording:
    model: str
    statement: str


@dataclass(frozen=True)
class Rewritten:
    kept: dict[str, Wording]
    """By task, as is `refused`."""
    refused: dict[str, GateRejection]
    summary: str
    trouble: str = ""


@dataclass(frozen=True)
class Rewrite(Step[Rewritten]):
    kind = "rewrite"

    tasks: tuple[Validated, ...]
    voice: ModelChoice = field(metadata=named("stages.rewrite"))
    models: ModelAccess = field(metadata=NOT_KEYED)

    @property
    def plugins(self) -> tuple[str, ...]:
        return plugins_of(*(task.candidate.language for task in self.tasks))

    def is_final(self, result: Rewritten) -> bool:
        return not result.trouble

    def run(self, context: Context) -> Rewritten:
        answers = self.models.ask_each(context, self.voice, self.tasks, _reworded)
        kept, refused = {}, {}
        for task, wording in answers.given:
            try:
                _check(context.objects, task, wording.statement)
                kept[task.candidate.id] = wording
            except Rejected as rejected:
                refused[task.candidate.id] = rejected.rejection
        summary = f"{len(kept)} of {counted(len(self.tasks), 'statement')} rewritten"
        summary += f"; the gates refused {len(refused)}" if refused else ""
        return Rewritten(kept, refused, with_cost(summary, answers.usage), answers.trouble)


def _reworded(client: "ModelClient", model: str, task: Validated) -> Wording:
    """How the task is judged stays in our own words."""
    body, heading, closing = task.proof.statement.rpartition(_CLOSING)
    text = printable(client.complete(model, [system(_BRIEF), user(body)]).text).strip()
    fenced = re.fullmatch(r"(`{3,})(?:markdown|md)\n(.*)\n\1", text, re.DOTALL)
    return Wording(model, f"{fenced[2] if fenced else text}{heading}{closing}")


def _check(objects: Objects, task: Validated, reworded: str) -> None:
    start, change = Tree(objects, task.proof.input), task.candidate.change
    backend, solution = language(task.candidate.language), Tree(objects, change.solution)
    fix = Fix.between(backend.syntax, start, solution, change.layout, backend.inline)
    no_leak_in_rewording(task.proof.statement, reworded, LeakMatcher(fix))
    fair_rewording(task.proof.statement, reworded)
