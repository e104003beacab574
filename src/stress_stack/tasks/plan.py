"""The tasks' part of a plan: mine, validate, select, the model's stages, emit and bundle."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from stress_stack.domain.prose import counted, did_you_mean, quote
from stress_stack.engine.planner import Delivery, Finished, IsCached, Node, Ref
from stress_stack.environment.job import Job
from stress_stack.environment.model_access import unfinished_note
from stress_stack.environment.old_commits import EraSettings
from stress_stack.environment.plan import CONTAINER, DEPS, INGEST, deps_step
from stress_stack.environment.run_logs import evidence_files
from stress_stack.knowledge.stage_names import COVERAGE, ENRICH, GRAPH, REPO, enriches
from stress_stack.store.records import versioned
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import get_value, readable
from stress_stack.tasks.adjudicate import Adjudicate, Adjudicated
from stress_stack.tasks.candidate import Candidate
from stress_stack.tasks.emit import Bundle, Emit, OutputPart
from stress_stack.tasks.mine import Mine, Mined
from stress_stack.tasks.quotas import Quotas
from stress_stack.tasks.rewrite import Rewrite, Rewritten
from stress_stack.tasks.select import Select, Selection
from stress_stack.tasks.sources.registry import SOURCES
from stress_stack.tasks.sources.source import TaskSource
from stress_stack.tasks.validation_errors import error_notes
from stress_stack.tasks.validation_queue import ValidateCandidates, Verdicts
from stress_stack.tasks.validation_result import Strictness

MINE: Ref[Mined] = Ref("mine")
VALIDATE: Ref[Verdicts] = Ref("validate")
SELECT: Ref[Selection] = Ref("select")
ADJUDICATE: Ref[Adjudicated] = Ref("adjudicate")
REWRITE: Ref[Rewritten] = Ref("rewrite")
EMIT: Ref[OutputPart] = Ref("emit")
BUNDLE: Ref[OutputPart] = Ref("bundle")

DISPOSITIONS = "fates.json"
REJECTED = "rejected"


def nodes(job: Job) -> Sequence[Node[Any]]:
    objects, folder = job.objects, job.workspace / "tasks"
    limit = sum(source.limit_in(job.spec) for source in _sources(job))
    output: Delivery[OutputPart] = Delivery(
        job.output, lambda written: Tree(objects, written.tree), linked=job.spec.layout == "compact"
    )
    model_nodes = _model_nodes(job)
    return [
        Node(
            MINE,
            needs=(INGEST, GRAPH, CONTAINER, COVERAGE),
            step=lambda done: _mine_step(job, done),
            summary=lambda mined: _by_source(mined.candidates, "candidate"),
            notes=lambda mined: mined.notes,
            delivery=Delivery(folder, lambda mined: _ranking(job, mined)),
        ),
        Node(
            VALIDATE,
            needs=(MINE,),
            step=lambda done: _validate_step(job, done),
            summary=_verdict_counts,
            notes=lambda verdicts: error_notes(verdicts.errored),
            delivery=Delivery(folder, lambda verdicts: _rejected_runs(job, verdicts)),
            limit=f"at most {counted(limit, 'candidate')}",
            forecast=lambda done, is_cached: _forecast(job, done, is_cached),
        ),
        Node(
            SELECT,
            needs=(VALIDATE,),
            step=lambda done: Select(_quotas(job), done[VALIDATE], done[MINE].dropped),
            summary=lambda selection: _by_source((t.candidate for t in selection.tasks), "task"),
            notes=lambda selection: (*_small_tasks(selection), *_idle_exclusions(job, selection)),
            delivery=Delivery(folder, lambda selection: _dispositions(job, selection)),
        ),
        *model_nodes,
        Node(
            EMIT,
            needs=(SELECT, *(node.ref for node in model_nodes)),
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


def _sources(job: Job) -> list[type[TaskSource]]:
    return [source for name, source in SOURCES.items() if name in job.spec.stages.mine.sources]


def _verdict_counts(verdicts: Verdicts) -> str:
    errored = f", {len(verdicts.errored)} errored" if verdicts.errored else ""
    return f"{len(verdicts.validated)} validated, {len(verdicts.rejected_runs)} rejected{errored}"


def _small_tasks(selection: Selection) -> tuple[str, ...]:
    small = sum(task.candidate.size.label == "small" for task in selection.tasks)
    if 2 * small <= len(selection.tasks):
        return ()
    share = f"{small} of {counted(len(selection.tasks), 'task')}"
    return (
        f"{share} {'is' if small == 1 else 'are'} small, and may not tell strong agents apart.",
    )


def _mine_step(job: Job, done: Finished) -> Mine:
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
        job.spec.stages.mine.where,
        job.spec.stages.mine.max_lines,
        job.spec.stages.mine.max_files,
        job.spec.stages.mine.hide_tests,
        tuple(source.configured(job) for source in _sources(job)),
    )


def _idle_exclusions(job: Job, selection: Selection) -> Iterator[str]:
    """A misspelt one would leave in place what the user thinks is gone."""
    if not (entries := job.spec.stages.select.exclude):
        return
    known = [disposition.id for disposition in selection.load_dispositions(job.objects)]
    aside = {task.candidate.id: task.proof.set_aside for task in selection.tasks}
    for name, _, test in (entry.partition("::") for entry in entries):
        if name not in known:
            advice = did_you_mean(name, known, "")
            yield f"stages.select.exclude: there is no task {quote(name)}. {advice}".strip()
        elif (
            test
            and name in aside
            and test not in get_value(job.objects, aside[name], dict[str, str])
        ):
            yield f"stages.select.exclude: {name} has no test {quote(test)} in its task.json."


def _quotas(job: Job) -> Quotas:
    quotas = job.spec.quotas
    return Quotas(quotas.total, quotas.require, quotas.prefer)


def _validate_step(job: Job, done: Finished) -> ValidateCandidates:
    validate = job.spec.stages.validate_
    return ValidateCandidates(
        _quotas(job),
        Strictness(
            validate.repeats, validate.min_strength, validate.mutants, validate.allow_hard_coding
        ),
        done[MINE].candidates,
        done[DEPS].environment,
        _eras(job),
        done[CONTAINER].baseline.unsteady,
        job.spec.stages.select.exclude,
        done[COVERAGE].run.build_cache,
    )


def _eras(job: Job) -> EraSettings:
    today, stages = deps_step(job), job.spec.stages
    return EraSettings(
        job.language.name,
        job.choices,
        job.toolchain,
        bool(stages.deps.toolchain or stages.container.base_image),
        today.runner,
        replace(today.request, version=""),
        today.settings,
        today.limits,
        today.tool_versions,
    )


def _forecast(job: Job, done: Finished, is_cached: IsCached) -> str:
    step = _validate_step(job, done)
    cached = sum(is_cached(step.validation(job.objects, c)) for c in step.candidates)
    return f"{counted(cached, 'verdict')} cached, at most {len(step.candidates) - cached} more"


def _by_source(candidates: Iterable[Candidate], noun: str) -> str:
    sources = Counter(candidate.change.source for candidate in candidates)
    shares = ", ".join(f"{sources[name]} {name}" for name in SOURCES if sources[name])
    return f"{counted(sources.total(), noun)}{shares and ': '}{shares}"


def _ranking(job: Job, mined: Mined) -> Tree:
    rows = [{"id": candidate.id, **candidate.row()} for candidate in mined.candidates]
    return _document(job, "candidates.json", candidates=rows)


def _rejected_runs(job: Job, verdicts: Verdicts) -> Tree:
    files: dict[str, Edit] = {}
    for candidate, runs in verdicts.rejected_runs.items():
        for name, run in runs.items():
            files |= evidence_files(job.objects, f"{REJECTED}/{candidate}/{name}", run)
    return Tree.of(job.objects, files)


def _dispositions(job: Job, selection: Selection) -> Tree:
    return _document(job, DISPOSITIONS, fates=selection.load_dispositions(job.objects))


def _document(job: Job, name: str, **content: object) -> Tree:
    return Tree.of(job.objects, {name: readable(versioned(content))})


def _model_nodes(job: Job) -> list[Node[Any]]:
    """Those in which a model comments on tasks that are already selected."""
    stages, models, folder = job.spec.stages, job.models, job.workspace / "tasks"
    nodes: list[Node[Any]] = []

    if stages.adjudicate.enabled and models.is_offered(ADJUDICATE.id, job.goals):
        judge, turns = models.voice("reasoning"), stages.adjudicate.turns
        nodes.append(
            Node(
                ADJUDICATE,
                needs=(SELECT,),
                step=lambda done: Adjudicate(done[SELECT].tasks, turns, judge, models),
                summary=lambda result: result.summary,
                notes=lambda result: unfinished_note(ADJUDICATE.id, result.trouble),
                delivery=Delivery(
                    folder, lambda r: _document(job, "opinions.json", tasks=r.opinions)
                ),
            )
        )
    is_named = REWRITE.id in job.goals
    if (stages.rewrite.role or is_named) and models.is_offered(REWRITE.id, job.goals):
        writer = models.voice(stages.rewrite.role or "synthesis")
        nodes.append(
            Node(
                REWRITE,
                needs=(SELECT,),
                step=lambda done: Rewrite(done[SELECT].tasks, writer, models),
                summary=lambda result: result.summary,
                notes=lambda result: unfinished_note(REWRITE.id, result.trouble),
                delivery=Delivery(
                    folder,
                    lambda r: _document(job, "rewrites.json", kept=r.kept, refused=r.refused),
                ),
            )
        )
    return nodes
