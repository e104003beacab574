"""The emit and bundle stages, which put the output folder together as trees.

task.py has the formats of its files.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from stress_stack.backends.language import language
from stress_stack.domain.errors import PatchError
from stress_stack.domain.files import Digest
from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.run_logs import evidence_files
from stress_stack.environment.shipped_dockerfiles import (
    DOCKERFILE,
    environment_files,
    task_dockerfile,
)
from stress_stack.knowledge.graph import GRAPH_FILE, StoredGraph
from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch, diff
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import get_value, readable
from stress_stack.tasks import task
from stress_stack.tasks.rewrite import Wording
from stress_stack.tasks.select import Selection
from stress_stack.tasks.task import (
    MANIFEST,
    REPO,
    TREES,
    Adjudication,
    IndexEntry,
    Provenance,
    TaskEnvironment,
    TaskRecord,
    TreeIds,
    manifest_of,
)
from stress_stack.tasks.validation_queue import Validated

KNOWLEDGE = "knowledge"
_MOST_DIFF_SHARE = 0.25
"""A diff that is larger than this share of its tree is better kept as a tree."""
_SMALL_DIFF = 4096


@dataclass(frozen=True)
class OutputPart:
    """The part of the output folder that one stage writes."""

    tree: Digest
    tasks: int


@dataclass(frozen=True)
class Emit(Step[OutputPart]):
    """A folder for each selected task, and tasks.json."""

    kind = "emit"

    selection: Selection
    language: str
    repository: str
    licence: str | None
    toolchain_version: str
    opinions: dict[str, Adjudication]
    wordings: dict[str, Wording]
    layout: str = field(default="full", metadata=named("layout"))

    @property
    def plugins(self) -> tuple[str, ...]:
        return language(self.language).plugins

    def run(self, context: Context) -> OutputPart:
        objects = context.objects
        solutions = (validated.candidate.change.solution for validated in self.selection.tasks)
        shared = SharedTrees(objects, solutions) if self.layout == "compact" else None
        excluded = [task.TASKS, REPO, *([task.TREES] if shared else [])]
        files: dict[str, Edit] = dict(language(self.language).build_tool.exclusion_files(excluded))
        entries = []
        for number, validated in enumerate(self.selection.tasks, 1):
            context.say(f"task {number} of {len(self.selection.tasks)}")
            record, folder = self._folder(objects, validated, shared)
            files[f"{task.TASKS}/{record.id}"] = folder
            summary = (record.id, record.source, record.module, record.difficulty)
            manifest = folder.entries[MANIFEST].digest
            entries.append(IndexEntry(*summary, record.provenance, "validated", manifest))
        files |= shared.files() if shared else {}
        files[task.INDEX] = readable(
            {
                "format_version": task.FORMAT_VERSION,
                "tasks": entries,
                "funnel": self.selection.funnel,
                "unmet": self.selection.shortfalls,
            }
        )
        return OutputPart(Tree.of(objects, files).digest, len(entries))

    def _folder(
        self, objects: Objects, validated: Validated, shared: "SharedTrees | None"
    ) -> tuple[TaskRecord, Tree]:
        proof, environment = validated.proof, validated.proof.environment
        request = get_value(objects, proof.request, RunRequest)
        aside = get_value(objects, proof.set_aside, dict[str, str])
        record = self._record(validated, request, aside)
        wording = self.wordings.get(record.id)
        record = replace(
            record,
            protection=proof.facts.input_run.load(objects).protection,
            adjudication=self.opinions.get(record.id),
            rewritten_by=wording.model if wording else None,
        )
        start = Tree(objects, proof.input)
        solution = Tree(objects, validated.candidate.change.solution)
        trees: dict[str, Edit] = {task.INPUT: start, task.SOLUTION: solution}
        if shared:
            base, patch = shared.place(start, solution)
            record = replace(record, trees=TreeIds(base, start.digest, solution.digest))
            trees = {task.INPUT_DIFF: patch}
        dockerfile = task_dockerfile(environment.recipe.toolchain.image, task.ENVIRONMENT).encode()
        evidence: dict[str, Edit] = {}
        for name, run in validated.evidence.items():
            evidence |= evidence_files(objects, name, run)
        folder = Tree.of(
            objects,
            {
                task.RECORD: readable(record),
                task.INSTRUCTION: (wording or proof).statement.encode(),
                **trees,
                task.SOLUTION_DIFF: diff(start, solution),
                task.VERIFIER: environment.verifier(objects, request, proof.files),
                task.ENVIRONMENT: Tree.of(
                    objects, {**environment_files(objects, environment), DOCKERFILE: dockerfile}
                ),
                task.EVIDENCE: Tree.of(objects, evidence),
            },
        )
        return record, folder.edit({MANIFEST: manifest_of(folder)})

    def _record(
        self, validated: Validated, request: RunRequest, aside: dict[str, str]
    ) -> TaskRecord:
        candidate, proof = validated.candidate, validated.proof
        origin, limits, toolchain = (
            candidate.origin,
            proof.environment.limits,
            proof.environment.recipe.toolchain,
        )
        version = proof.as_of.toolchain_version if proof.as_of else self.toolchain_version
        backend = language(candidate.language)
        return TaskRecord(
            format_version=task.FORMAT_VERSION,
            id=candidate.id,
            source=str(candidate.change.source),
            language=backend.shown_name,
            module=candidate.module,
            difficulty=candidate.difficulty,
            lines=candidate.size.lines,
            files=candidate.size.files,
            strength=proof.sample.strength,
            sample=proof.sample,
            gates={gate.value: result for gate, result in proof.gates.items()},
            provenance=Provenance(
                self.repository,
                self.licence,
                origin.commit,
                origin.parent,
                origin.date,
                origin.symbol,
                origin.pull_request,
                origin.since,
            ),
            environment=TaskEnvironment(
                toolchain.backend,
                toolchain.platform,
                toolchain.image,
                version,
                toolchain.digest,
                proof.as_of.day if proof.as_of else None,
                limits.memory,
                limits.processes,
            ),
            timeout=limits.seconds,
            fail_to_pass=request.targets,
            pass_to_pass=tuple(sorted(set(request.required) - set(request.targets))),
            set_aside=dict(sorted(aside.items())),
            size=candidate.size.label,
            checks=proof.checks,
            hard_codable=proof.is_hard_codable,
            commits=candidate.commits,
            grading=task.grading_settings(
                toolchain.image, version, backend.made_folders, backend.test_names
            ),
        )


@dataclass(frozen=True)
class Bundle(Step[OutputPart]):
    """The files beside the tasks, and a manifest of all that is outside the tasks' folders."""

    kind = "bundle"

    emitted: OutputPart
    repo: Digest
    graph: StoredGraph
    knowledge: Digest | None

    def run(self, context: Context) -> OutputPart:
        objects = context.objects
        files: dict[str, Edit] = {
            REPO: Tree(objects, self.repo),
            GRAPH_FILE: self.graph.document(objects),
            KNOWLEDGE: Tree(objects, self.knowledge) if self.knowledge else None,
        }
        covered = Tree(objects, self.emitted.tree).edit({**files, task.TASKS: None})
        files[MANIFEST] = manifest_of(covered)
        return OutputPart(Tree.of(objects, files).digest, self.emitted.tasks)


class SharedTrees:
    """The compact layout: a few whole trees, and each task's input as a diff on one of them."""

    def __init__(self, objects: Objects, solutions: Iterable[Digest]) -> None:
        """The first shared tree is the commonest solution, which is usually the base tree."""
        self._objects = objects
        self._trees = {d: Tree(objects, d) for d, _ in Counter(solutions).most_common(1)}
        self._used: set[Digest] = set()
        self._size = cache(lambda blob: len(objects.get(blob)))

    def place(self, start: Tree, solution: Tree) -> tuple[Digest, bytes]:
        """Choose the shared tree for a task, and give it with the diff from it to `start`."""
        is_kept = solution.digest in self._trees
        base = solution if is_kept else min(self._trees.values(), key=lambda t: _distance(t, start))
        patch = diff(base, start)
        if not ((is_kept or self._is_small(patch, start)) and _diff_applies(base, patch, start)):
            base, patch = start, b""
        self._trees.setdefault(base.digest, base)
        self._used.add(base.digest)
        return base.digest, patch

    def files(self) -> dict[str, Edit]:
        """Each tree has its own manifest, so that one task can be checked without the rest."""
        files: dict[str, Edit] = {}
        for digest in self._used:
            tree = self._trees[digest]
            files[f"{TREES}/{digest}"] = tree
            files[f"{TREES}/{digest}.json"] = manifest_of(Tree.of(self._objects, {digest: tree}))
        return files

    def _is_small(self, patch: bytes, tree: Tree) -> bool:
        size = sum(self._size(entry.digest) for entry in tree.entries.values())
        return len(patch) <= max(_MOST_DIFF_SHARE * size, _SMALL_DIFF)


def _distance(one: Tree, other: Tree) -> int:
    return len(one.entries.items() ^ other.entries.items())


def _diff_applies(base: Tree, patch: bytes, goal: Tree) -> bool:
    """This must be tried, because git can write diffs that it will not apply."""
    with suppress(PatchError):
        return (apply_patch(base, patch) if patch else base).digest == goal.digest
    return False
