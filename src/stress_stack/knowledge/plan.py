"""The knowledge layer's part of a plan, and the copy of the repository that it adds tests to."""

from collections.abc import Sequence
from typing import Any

from stress_stack.backends.language_choice import other_languages
from stress_stack.backends.linter import LintContext
from stress_stack.domain.prose import counted
from stress_stack.engine.node import Delivery, Finished, Node, Ref
from stress_stack.engine.step import Step
from stress_stack.environment.hygiene.report import REPORT
from stress_stack.environment.hygiene.step import Hygiene, Tidy
from stress_stack.environment.job import Job
from stress_stack.environment.models import unfinished
from stress_stack.environment.plan import CONTAINER, DEPS
from stress_stack.environment.repo import AssembleRepo, Repo
from stress_stack.knowledge.coverage import Coverage, MeasureCoverage
from stress_stack.knowledge.enrich.step import Enrich, Enriched
from stress_stack.knowledge.graph import GRAPH_FILE, BuildGraph, StoredGraph
from stress_stack.knowledge.testgen.step import Generated, GenerateTests
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable

GRAPH: Ref[StoredGraph] = Ref("graph")
COVERAGE: Ref[Coverage] = Ref("coverage")
HYGIENE: Ref[Hygiene] = Ref("hygiene")
TESTGEN: Ref[Generated] = Ref("testgen")
ENRICH: Ref[Enriched] = Ref("enrich")
REPO: Ref[Repo] = Ref("repo")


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
            step=lambda _: BuildGraph(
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
            summary=lambda c: f"{c.covered:,} of {counted(c.statements, 'statement')} covered",
            notes=lambda c: c.notes,
            delivery=Delivery(
                folder, lambda c: Tree.of(objects, {"coverage.json": c.document(objects)})
            ),
        ),
        *optional,
        *_enrich(job),
        _repo(job, optional),
    ]


def _hygiene(job: Job) -> Node[Hygiene]:
    def files(hygiene: Hygiene) -> Tree:
        report = hygiene.load(job.objects)
        if report is None:
            return Tree.of(job.objects, {REPORT: "\n".join([*hygiene.notes, ""]).encode()})
        return Tree.of(job.objects, {REPORT: report.markdown(), "report.json": readable(report)})

    return Node(
        HYGIENE,
        needs=(DEPS, CONTAINER),
        step=lambda done: Tidy(
            done[DEPS].environment,
            job.tree.digest,
            _subject(job, done),
            done[CONTAINER].baseline,
            _linter(job),
        ),
        summary=lambda hygiene: hygiene.summary,
        notes=lambda hygiene: hygiene.notes,
        delivery=Delivery(job.workspace / "hygiene", files),
    )


def _testgen(job: Job) -> Node[Generated]:
    objects, writer = job.objects, job.language.test_writer

    def files(generated: Generated) -> Tree:
        tests = Tree(objects, generated.tests.files) if generated.tests else None
        report = objects.get(generated.report)
        return Tree.of(objects, {"testgen.json": report, "generated_tests": tests})

    def step(done: Finished) -> Step[Generated]:
        own = GenerateTests(
            done[DEPS].environment,
            job.tree.digest,
            _subject(job, done),
            done[CONTAINER].baseline,
            done[COVERAGE],
            Tree.of(objects, writer.tools() if writer else {}).digest,
            _linter(job),
            job.spec.stages.testgen.limit,
        )
        if (role := job.spec.stages.testgen.role) and job.models.is_offered(TESTGEN.id, job.goals):
            from stress_stack.knowledge.testgen.proposing import ProposeTests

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


def enriches(job: Job) -> bool:
    return job.spec.stages.enrich.enabled and job.models.is_offered(ENRICH.id, job.goals)


def _enrich(job: Job) -> list[Node[Enriched]]:
    wanted, models = job.spec.stages.enrich, job.models
    if not enriches(job):
        return []
    voices = models.voice("worker"), models.voice("synthesis")
    node = Node(
        ENRICH,
        needs=(GRAPH,),
        step=lambda done: Enrich(job.tree.digest, done[GRAPH], wanted.limit, *voices, models),
        summary=lambda enriched: enriched.summary,
        notes=lambda enriched: unfinished(ENRICH.id, enriched.trouble),
        delivery=Delivery(job.workspace / "knowledge", lambda e: Tree(job.objects, e.files)),
        limit=f"at most {counted(wanted.limit, 'file')}",
    )
    return [node]


def _repo(job: Job, optional: Sequence[Node[Any]]) -> Node[Repo]:
    return Node(
        REPO,
        needs=(DEPS, CONTAINER, *(node.ref for node in optional)),
        step=lambda done: AssembleRepo(
            done[DEPS].environment,
            job.tree.digest,
            _subject(job, done),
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


def _subject(job: Job, done: Finished) -> LintContext:
    return LintContext(job.layout, job.project, done[DEPS].toolchain_version)


def _linter(job: Job) -> str:
    return job.language.linter.tool() if job.language.linter else ""
