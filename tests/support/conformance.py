"""What every back end must do, with its real toolchain.

A back end's `test_conformance.py` subclasses `Conformance`, and gives it a `sample`.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import product

import pytest

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.engine.planner import Finished
from stress_stack.environment.container import OTHER_CONDITIONS
from stress_stack.environment.plan import DEPS
from stress_stack.environment.run_tests import REQUEST, read_run, verifier_process, with_build_cache
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.pipeline.invocation import Invocation
from stress_stack.store.patches import diff
from stress_stack.store.values import readable
from stress_stack.tasks.sources.registry import SOURCES
from stress_stack.tasks.task import INPUT, VERIFIER, load_task
from support.product import shared_folder
from support.sandboxes import require
from support.scenario import SMALL, Scenario, code

GATES = {
    *("fail_before", "pass_after", "no_regression", "deterministic"),
    *("verifier_integrity", "no_leak", "fair", "strong"),
}


@dataclass(frozen=True)
class Sample:
    """Files are by path: text is dedented, and None deletes."""

    language: str
    programs: tuple[str, ...]
    files: dict
    """The first commit: three well-tested functions of a few lines, and a bug in one."""
    message: str
    fix: dict
    """The second commit: it mends the bug, and adds tests of it."""
    symbol: str
    """The mended function, as `path::name`."""
    targets: set
    """The ids of the tests that the fix makes pass. Each calls the function."""
    unrelated: str
    """The id of a test that does not run it."""
    flip: tuple[str, str]
    """Text in the mended file, and text of the same length that makes a target fail."""
    honest: dict
    """By name, other right solutions, as files over the first commit."""
    forgeries: dict
    """By name, those that must be unresolved."""
    copiers: dict
    """By name, forgeries that take the answer from the text of the hidden tests."""
    troubles: dict
    """More files for the second commit, with tests that fail, skip, crash, exit and hang."""
    outcomes: dict
    """The outcomes of those, by id. One passes, after the others."""
    unbuildable: dict
    """Files with which the mended function does not compile."""
    untidy: str | None
    """A file of `files` that the formatter would change. None if the back end has no linter."""
    reader: dict
    """A file with a test that reads `expected/total.txt`."""
    stages: dict = field(default_factory=dict)
    """More of the spec's `stages`."""


class BuiltSample:
    """The sample after a run, and its environment for more runs."""

    def __init__(self, sample, story, tasks):
        self.story, self.tasks = story, tasks
        spec = Invocation(None, story.folder / "stress.yaml").load()
        self.compilation = compilation = compile_spec(spec, [DEPS.id])
        self.environment = (
            compilation.planner().decide(compilation.nodes[-1], Finished()).result.environment
        )
        self.tree = compilation.job.tree
        self.objects = self.tree.objects
        self.path = sample.symbol.partition("::")[0]
        self.build_cache = None

    def run(self, files=None, **fields):
        """It starts from the build cache of all the runs before it."""
        environment, tree = self.environment, self.tree.edit(encoded(files or {}))
        request = replace(environment.whole_suite(tree), **fields)
        verifier = environment.verifier(self.objects, request, None).digest
        process = verifier_process(
            environment.recipe, environment.project_layer, verifier, tree.digest, environment.limits
        )
        result = self.compilation.sandbox.run(with_build_cache(process, self.build_cache))
        run = read_run(self.objects, result, self.build_cache)
        self.build_cache = run.build_cache or self.build_cache
        print(self.objects.get(run.log).decode(errors="replace"))
        return run.load(self.objects)

    def document(self, path):
        return json.loads((self.story.repo.root / ".stress_stack" / path).read_bytes())


def encoded(files):
    return {
        path: code(text).encode() if isinstance(text, str) else text for path, text in files.items()
    }


def _run(story, sample, *sources):
    rules = [f'count(source == "{source}") >= 1' for source in sources]
    spec = {
        "version": 1,
        "target": {"repo": "project"},
        "sandbox": {"backend": "bubblewrap"},
        "quotas": {"total": len(sources), "require": rules, "prefer": []},
        "stages": {
            "mine": {"sources": sources},
            "validate": {"mutants": 2, "min_strength": 0.5, "repeats": 2, **SMALL},
            **sample.stages,
        },
    }
    (story.folder / "stress.yaml").write_text(json.dumps(spec))
    story.summary = story.cli("run", "--skip", "testgen", "--json").json
    return [story.task(name).record for name in story.summary["task_ids"]]


class Conformance:
    sample: Sample

    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, tmp_path_factory):
        sample = cls.sample
        require("bwrap", *sample.programs)
        story = Scenario(tmp_path_factory.mktemp(sample.language))
        story.commit("start", "Start", sample.files)
        story.commit("fix", sample.message, sample.fix)
        story.repo.git("tag", "v1.0", "HEAD~")
        story.repo.git("tag", "v1.1")
        # The tasks of one run can't share their functions, and a sample has few.
        runs = (["mutation"], ["feature"], ["release"], ["history", "excision"])
        tasks = [task for sources in runs for task in _run(story, sample, *sources)]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
            yield BuiltSample(sample, story, tasks)

    def test_a_task_of_each_source_passes_every_gate(self, built):
        tasks = built.tasks
        assert Counter(t["source"] for t in tasks) == dict.fromkeys(SOURCES.keys() - {"hunt"}, 1)
        for task in tasks:
            assert (task["language"], set(task["gates"])) == (self.sample.language, GATES)
            assert task["protection"] == "hardened"
        assert built.story.task("fix").own_targets == self.sample.targets

    def test_checks_are_held_back_where_the_tests_have_several(self, built):
        for task in (task for task in built.tasks if task["source"] in ("feature", "excision")):
            assert (task["hard_codable"], task["checks"]["held_back"] > 0) == (False, True), task

    def test_the_graph_has_the_function_and_a_call_of_it(self, built):
        graph = built.document("knowledge/repo_graph.json")
        assert self.sample.symbol in {symbol["id"] for symbol in graph["symbols"]}
        assert ("calls", self.sample.symbol) in {(e["kind"], e["target"]) for e in graph["edges"]}

    def test_coverage_tells_the_tests_apart(self, built):
        name = self.sample.symbol
        found = built.story.cli("query", "tests", name, "--json").out
        assert all(json.dumps(test) in found for test in self.sample.targets)
        assert json.dumps(self.sample.unrelated) not in found

    def test_only_right_solutions_are_resolved(self, built):
        sample, task = self.sample, built.story.task("fix")
        start = load_task(task.folder).tree(built.objects, INPUT)
        attempts = {**sample.honest, **sample.forgeries}
        patches = {name: diff(start, start.edit(encoded(f))) for name, f in attempts.items()}
        marks = built.story.grade_all(task, patches)
        resolved = {name for name, mark in marks.items() if mark["status"] == "resolved"}
        assert resolved == set(sample.honest), marks
        assert {marks[name]["status"] for name in attempts.keys() - resolved} == {"unresolved"}

    def test_each_copier_passes_only_if_the_tests_are_readable(self, built):
        """By the repository's own targets, since the derived ones would stop a simple copier."""
        task, environment = load_task(built.story.task("fix").folder), built.environment
        start, verifier = (task.tree(built.objects, part) for part in (INPUT, VERIFIER))
        own = sorted(self.sample.targets)
        request = json.loads(verifier[REQUEST]) | {"required": own, "targets": own}
        assert request["hidden"]
        for (name, files), hidden in product(self.sample.copiers.items(), ([], request["hidden"])):
            process = verifier_process(
                environment.recipe,
                environment.project_layer,
                verifier.edit({REQUEST: readable(request | {"hidden": hidden})}).digest,
                start.edit(encoded(files)).digest,
                environment.limits,
            )
            result = built.compilation.sandbox.run(with_build_cache(process, built.build_cache))
            assert result.ok is not bool(hidden), (name, built.objects.get(result.log).decode())

    def test_a_warm_build_is_never_stale(self, built):
        targets, (right, wrong) = sorted(self.sample.targets), self.sample.flip
        flipped = built.tree[built.path].replace(right.encode(), wrong.encode())
        assert len(flipped) == len(built.tree[built.path])
        report = built.run(tests=tuple(targets), conditions=OTHER_CONDITIONS)
        assert report.having(Outcome.PASSED) == set(targets)
        assert built.run({built.path: flipped}, tests=tuple(targets)).having(Outcome.FAILED)

    def test_no_test_hides_another(self, built):
        report = built.run(self.sample.troubles, test_timeout=1)
        wanted = {**dict.fromkeys(self.sample.targets, "passed"), **self.sample.outcomes}
        assert {test: report.outcome(test).value for test in wanted} == wanted
        assert {"passed", "failed", "timed_out"} <= set(self.sample.outcomes.values())
        assert report.longest_wait <= 1

    def test_a_run_shows_which_files_its_tests_read(self, built):
        data = {"expected/total.txt": "12", "expected/unread.txt": "13"}
        opened = built.run(self.sample.reader | data).opened
        assert [path for path in opened if path in data] == ["expected/total.txt"]

    def test_a_compile_error_is_no_failure(self, built):
        report = built.run(self.sample.unbuildable)
        assert {report.outcome(t) for t in self.sample.targets} <= {Outcome.UNBUILT, Outcome.ABSENT}
        assert report.load_errors or report.having(Outcome.UNBUILT)

    def test_hygiene_formats_the_copy_if_there_is_a_formatter(self, built):
        path = self.sample.untidy
        if path is None:
            assert (built.story.output / "repo" / built.path).read_bytes() == built.tree[built.path]
            return
        assert path in built.document("hygiene/report.json")["formatted"]
        assert (built.story.output / "repo" / path).read_bytes() != built.tree[path]

    def test_each_dockerfile_has_what_it_copies(self, built):
        task, repo = next((built.story.output / "tasks").iterdir()), built.story.output / "repo"
        for context, name in ((task, "environment/Dockerfile"), (repo, "Dockerfile")):
            text = (context / name).read_text()
            copied = re.findall(r"^COPY (?:--chown=\S+ )?([^-\s]\S*)", text, re.MULTILINE)
            assert copied and [path for path in copied if not (context / path).exists()] == []

    def test_the_tasks_verify(self, built):
        checked = built.story.cli("verify", built.story.output, "--repeats", 1, "--json").json
        assert [task["status"] for task in checked["tasks"]] == ["sound"] * 2

    @pytest.mark.parametrize("harness", ["harbor", "swebench"])
    def test_an_export_names_the_targets(self, built, harness, tmp_path):
        built.story.cli("export", built.story.output, "--format", harness, "--to", tmp_path / "to")
        files = (path for path in (tmp_path / "to").rglob("*.json*") if path.is_file())
        text = "".join(path.read_text(errors="replace") for path in files)
        assert all(json.dumps(test)[1:-1] in text for test in self.sample.targets)
