"""The tasks' part of a plan: mine, validate, select, emit and bundle."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from stress_stack.domain.prose import counted, listed
from stress_stack.engine.node import Delivery, Finished, IsCached, Node, Ref
from stress_stack.environment.eras import EraSettings
from stress_stack.environment.job import Job
from stress_stack.environment.junit import evidence_files
from stress_stack.environment.plan import CONTAINER, DEPS, INGEST, resolving
from stress_stack.knowledge.plan import COVERAGE, ENRICH, GRAPH, REPO, enriches
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import readable
from stress_stack.tasks.campaign import Campaign, ValidateCandidates
from stress_stack.tasks.candidate import Candidate, Source
from stress_stack.tasks.emit import Bundle, Emit, Written
from stress_stack.tasks.funnel import Select, Selection
from stress_stack.tasks.mining.hunted import HuntedFix, read_fixes
from stress_stack.tasks.mining.step import Mine, Mined, MineSettings
from stress_stack.tasks.model_plan import ADJUDICATE, REWRITE, model_nodes
from stress_stack.tasks.selection import Quotas
from stress_stack.tasks.validation.verdict import Strictness

MINE: Ref[Mined] = Ref("mine")
VALIDATE: Ref[Campaign] = Ref("validate")
SELECT: Ref[Selection] = Ref("select")
EMIT: Ref[Written] = Ref("emit")
BUNDLE: Ref[Written] = Ref("bundle")

FATES = "fates.json"
REJECTED = "rejected"


def nodes(job: Job) -> Sequence[Node[Any]]:
    objects, folder = job.objects, job.workspace / "tasks"
    settings = _mine_settings(job)
    output: Delivery[Written] = Delivery(
        job.output, lambda written: Tree(objects, written.tree), linked=job.spec.layout == "compact"
    )
    comments = model_nodes(job, SELECT)
    return [
        Node(
            MINE,
            needs=(INGEST, GRAPH, CONTAINER, COVERAGE),
            step=lambda done: _mining(job, done),
            summary=lambda mined: _by_source(mined.candidates, "candidate"),
            notes=lambda _: _unmined(job),
            delivery=Delivery(folder, lambda mined: _ranking(job, mined)),
        ),
        Node(
            VALIDATE,
            needs=(MINE,),
            step=lambda done: _validating(job, done),
            summary=lambda c: f"{len(c.validated)} validated, {len(c.rejected_runs)} rejected",
            notes=_unfetched,
            delivery=Delivery(folder, lambda campaign: _rejected_runs(job, campaign)),
            limit=f"at most {counted(sum(map(settings.limit, settings.sources)), 'candidate')}",
            forecast=lambda done, is_cached: _forecast(job, done, is_cached),
        ),
        Node(
            SELECT,
            needs=(VALIDATE,),
            step=lambda done: Select(_quotas(job), done[VALIDATE], done[MINE].dropped),
            summary=lambda selection: _by_source((t.candidate for t in selection.tasks), "task"),
            delivery=Delivery(folder, lambda selection: _fates(job, selection)),
        ),
        *comments,
        Node(
            EMIT,
            needs=(SELECT, *(node.ref for node in comments)),
            step=lambda done: Emit(
                done[SELECT],
                job.language.name,
                job.base.repository,
                next(iter(job.project.values("licence")), None),
                done[DEPS].toolchain_version,
                done[ADJUDICATE].opinions if ADJUDICATE in done else {},
                done[REWRITE].kept if REWRITE in done else {},
                job.spec.layout,
            ),
            summary=lambda written: f"{counted(written.tasks, 'task')} written",
            delivery=output,
        ),
        Node(
            BUNDLE,
            needs=(EMIT, REPO, *([ENRICH] if enriches(job) else [])),
            step=lambda done: Bundle(
                done[EMIT],
                done[REPO].image.context,
                done[GRAPH],
                done[ENRICH].files if ENRICH in done else None,
            ),
            summary=lambda _: "the repository, its graph and a manifest written",
            delivery=output,
        ),
    ]


def _mine_settings(job: Job) -> MineSettings:
    mine = job.spec.stages.mine
    sources = tuple(source for source in Source if source.value in mine.sources)
    limits = (mine.history_limit, mine.excision_limit, mine.mutation_limit, mine.hunt_limit)
    return MineSettings(sources, mine.where, *limits, mine.hide_tests)


def _fixes(job: Job) -> tuple[HuntedFix, ...]:
    return read_fixes(job.workspace) if Source.HUNT in job.spec.stages.mine.sources else ()


def _unmined(job: Job) -> tuple[str, ...]:
    if Source.HUNT in job.spec.stages.mine.sources and not _fixes(job):
        return ("No hunt has a verified fix yet, so there are no hunt tasks.",)
    return ()


def _unfetched(campaign: Campaign) -> tuple[str, ...]:
    if not campaign.unfetched:
        return ()
    return (
        f"The dependencies of {listed(campaign.unfetched)} could not be downloaded. "
        "The next run tries again, and may then ship other tasks.",
    )


def _mining(job: Job, done: Finished) -> Mine:
    return Mine(
        job.language.name,
        job.base,
        job.tree.digest,
        job.layout,
        job.choices,
        done[INGEST],
        done[GRAPH],
        done[COVERAGE],
        done[CONTAINER].baseline.passing,
        _mine_settings(job),
        _fixes(job),
    )


def _quotas(job: Job) -> Quotas:
    quotas = job.spec.quotas
    return Quotas(quotas.total, quotas.require, quotas.prefer)


def _validating(job: Job, done: Finished) -> ValidateCandidates:
    validate = job.spec.stages.validate_
    return ValidateCandidates(
        _quotas(job),
        Strictness(validate.repeats, validate.min_strength, validate.mutants),
        done[MINE].candidates,
        done[DEPS].environment,
        _eras(job),
        done[CONTAINER].baseline.unsteady,
        done[COVERAGE].run.build_cache,
    )


def _eras(job: Job) -> EraSettings:
    today, stages = resolving(job), job.spec.stages
    return EraSettings(
        job.language.name,
        job.choices,
        job.toolchain,
        bool(stages.deps.toolchain or stages.container.base_image),
        today.runner,
        replace(today.request, version=""),
        today.settings,
        today.limits,
        today.edition,
    )


def _forecast(job: Job, done: Finished, is_cached: IsCached) -> str:
    step = _validating(job, done)
    cached = sum(is_cached(step.validation(job.objects, c)) for c in step.candidates)
    return f"{counted(cached, 'verdict')} cached, at most {len(step.candidates) - cached} more"


def _by_source(candidates: Iterable[Candidate], noun: str) -> str:
    sources = Counter(candidate.change.source for candidate in candidates)
    shares = ", ".join(f"{sources[source]} {source}" for source in Source if sources[source])
    return f"{counted(sources.total(), noun)}{shares and ': '}{shares}"


def _ranking(job: Job, mined: Mined) -> Tree:
    rows = [{"id": candidate.id, **candidate.row()} for candidate in mined.candidates]
    document = readable({"format_version": 1, "candidates": rows})
    return Tree.of(job.objects, {"candidates.json": document})


def _rejected_runs(job: Job, campaign: Campaign) -> Tree:
    files: dict[str, Edit] = {}
    for candidate, runs in campaign.rejected_runs.items():
        for name, run in runs.items():
            files |= evidence_files(job.objects, f"{REJECTED}/{candidate}/{name}", run)
    return Tree.of(job.objects, files)


def _fates(job: Job, selection: Selection) -> Tree:
    document = readable({"format_version": 1, "fates": selection.fates(job.objects)})
    return Tree.of(job.objects, {FATES: document})
