"""The plan's nodes for graph, coverage, enrich, hygiene, testgen and repo."""

from collections.abc import Sequence
from typing import Any

from stress_stack.backends.language_choice import other_languages
from stress_stack.backends.linter import LintContext
from stress_stack.domain.prose import counted
from stress_stack.engine.planner import Delivery, Finished, Node, Ref
from stress_stack.engine.step import Step
from stress_stack.environment.container import RepoCopy
from stress_stack.environment.hygiene import HYGIENE_FILE, HygieneResult, RunHygiene
from stress_stack.environment.job import Job
from stress_stack.environment.model_access import unfinished_note
from stress_stack.environment.plan import CONTAINER, DEPS
from stress_stack.environment.repo_copy import AssembleRepo
from stress_stack.knowledge.coverage import MeasureCoverage
from stress_stack.knowledge.enrich import Enrich, EnrichResult
from stress_stack.knowledge.graph import GRAPH_FILE, ExtractGraph
from stress_stack.knowledge.stage_names import COVERAGE, ENRICH, GRAPH, REPO, enriches
from stress_stack.knowledge.testgen.proposals import ProposeTests
from stress_stack.knowledge.testgen.step import GenerateTests, TestgenResult
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable

HYGIENE: Ref[HygieneResult] = Ref("hygiene")
TESTGEN: Ref[TestgenResult] = Ref("testgen")


def nodes(job: Job) -> Sequence[Node[Any]]:
    objects, folder = job.objects, job.workspace / "knowledge"
    optional: list[Node[Any]] = []
    if job.spec.stages.hygiene.enabled:
        optional.append(_hygiene(job))
    if job.spec.stages.testgen.enabled:
        optional.append(_testgen(job))
    return [
        Node(
            GRAPH,
            needs=(),
            step=lambda _: ExtractGraph(
                job.language.name,
                job.tree.digest,
                job.layout,
                other_languages(job.tree, job.language),
            ),
            summary=lambda g: (
                f"{counted(g.files, 'file')}, {counted(g.symbols, 'symbol')}, "
                f"{counted(g.edges, 'edge')}"
            ),
            delivery=Delivery(
                folder, lambda g: Tree.of(objects, {GRAPH_FILE: g.document(objects)})
            ),
        ),
        Node(
            COVERAGE,
            needs=(DEPS, CONTAINER),
            step=lambda done: MeasureCoverage(
                done[DEPS].environment, job.tree.digest, done[CONTAINER].baseline.build_cache
            ),
            summary=lambda c: (
                f"{c.covered:,} of {counted(c.statements, 'statement')} covered"
                if job.language.runner.covers_each_test
                else "a test command records none"
            ),
            notes=lambda c: c.notes,
            delivery=Delivery(
                folder, lambda c: Tree.of(objects, {"coverage.json": c.document(objects)})
            ),
        ),
        *optional,
        *_enrich(job),
        _repo(job, optional),
    ]


def _hygiene(job: Job) -> Node[HygieneResult]:
    def files(hygiene: HygieneResult) -> Tree:
        report = hygiene.load(job.objects)
        if report is None:
            return Tree.of(job.objects, {HYGIENE_FILE: "\n".join([*hygiene.notes, ""]).encode()})
        return Tree.of(
            job.objects, {HYGIENE_FILE: report.markdown(), "report.json": readable(report)}
        )

    return Node(
        HYGIENE,
        needs=(DEPS, CONTAINER),
        step=lambda done: RunHygiene(
            done[DEPS].environment,
            job.tree.digest,
            _lint_context(job, done),
            done[CONTAINER].baseline,
            _linter(job),
        ),
        summary=lambda hygiene: hygiene.summary,
        notes=lambda hygiene: hygiene.notes,
        delivery=Delivery(job.workspace / "hygiene", files),
    )


def _testgen(job: Job) -> Node[TestgenResult]:
    objects = job.objects

    def files(generated: TestgenResult) -> Tree:
        tests = Tree(objects, generated.tests.files) if generated.tests else None
        report = objects.get(generated.report)
        return Tree.of(objects, {"testgen.json": report, "generated_tests": tests})

    def step(done: Finished) -> Step[TestgenResult]:
        own = GenerateTests(
            done[DEPS].environment,
            job.tree.digest,
            _lint_context(job, done),
            done[CONTAINER].baseline,
            done[COVERAGE],
            _linter(job),
            job.spec.stages.testgen.limit,
        )
        if (role := job.spec.stages.testgen.role) and job.models.is_offered(TESTGEN.id, job.goals):
            return ProposeTests(own, job.models.voice(role), job.models)
        return own

    return Node(
        TESTGEN,
        needs=(DEPS, CONTAINER, COVERAGE),
        step=step,
        summary=lambda generated: generated.summary,
        notes=lambda generated: generated.notes,
        delivery=Delivery(job.workspace / "knowledge", files),
        limit=f"at most {counted(job.spec.stages.testgen.limit, 'function')}",
    )


def _enrich(job: Job) -> list[Node[EnrichResult]]:
    wanted, models = job.spec.stages.enrich, job.models
    if not enriches(job):
        return []
    choices = models.voice("worker"), models.voice("synthesis")
    node = Node(
        ENRICH,
        needs=(GRAPH,),
        step=lambda done: Enrich(job.tree.digest, done[GRAPH], wanted.limit, *choices, models),
        summary=lambda enriched: enriched.summary,
        notes=lambda enriched: unfinished_note(ENRICH.id, enriched.trouble),
        delivery=Delivery(job.workspace / "knowledge", lambda e: Tree(job.objects, e.files)),
        limit=f"at most {counted(wanted.limit, 'file')}",
    )
    return [node]


def _repo(job: Job, optional: Sequence[Node[Any]]) -> Node[RepoCopy]:
    return Node(
        REPO,
        needs=(DEPS, CONTAINER, *(node.ref for node in optional)),
        step=lambda done: AssembleRepo(
            done[DEPS].environment,
            job.tree.digest,
            _lint_context(job, done),
            done[CONTAINER],
            done.get(HYGIENE),
            done[TESTGEN].tests if TESTGEN in done else None,
        ),
        summary=lambda repo: (
            f"{counted(repo.tests, 'test')}; "
            + ("the image passes twice" if repo.image.verified else "the Dockerfile is unverified")
        ),
        notes=lambda repo: repo.notes,
    )


def _lint_context(job: Job, done: Finished) -> LintContext:
    return LintContext(job.layout, job.project, done[DEPS].toolchain_version)


def _linter(job: Job) -> str:
    return job.language.linter.tool() if job.language.linter else ""
