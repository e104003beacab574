"""A repository with named commits, run through the command line, and what became of each."""

import json
import os
import textwrap

from support.product import cli
from support.repos import Repo

# Most test projects have too few checks to hold any back, and are about something else.
SMALL = {"allow_hard_coding": True}


class Scenario:
    def __init__(self, folder):
        self.folder = folder
        self.repo = Repo(folder / "project")
        self.output = folder / "output"
        self.commits = {}
        self.env = {}
        self.store = "shared"

    def commit(self, name, message, files, **options):
        self.commits[name] = self.repo.commit(message, files, **options)

    def cli(self, *arguments, **options):
        usual = {"cwd": self.folder, "env": self.env, "store": self.store}
        return cli(*arguments, **usual | options)

    def run(self, *arguments, total="all", status=0, **stages):
        stages["mine"] = {"sources": ["history"], **stages.get("mine", {})}
        stages.setdefault("validate", {"mutants": 3, "min_strength": 0.6, **SMALL})
        spec = {"version": 1, "target": {"repo": "project"}, "stages": stages}
        spec["quotas"] = {"total": total, "prefer": []}
        (self.folder / "stress.yaml").write_text(json.dumps(spec))
        self.summary = self.cli(
            "run", "--skip", "hygiene,testgen,index", "--json", *arguments, status=status
        ).json
        return self

    def disposition(self, name):
        (found,) = self.cli("explain", self.commits.get(name, name), "--json").json["candidates"]
        return found

    def task(self, name):
        """By the name of its commit, or a part of its id."""
        part = self.commits.get(name, name)[: 8 if name in self.commits else None]
        found = [task for task in self.summary["task_ids"] if part in task]
        assert len(found) == 1, self.disposition(name)
        return Shipped(self.output / "tasks" / found[0])

    def grade_all(self, task, patches, **options):
        """The mark of each patch, by its name."""
        rows = [
            {
                "instance_id": task.folder.name,
                "model_name_or_path": name,
                "model_patch": None if patch is None else os.fsdecode(patch),
            }
            for name, patch in patches.items()
        ]
        (self.folder / "predictions.jsonl").write_text("\n".join(map(json.dumps, rows)))
        arguments = ("--predictions", "predictions.jsonl", "--jobs", 2, "--json")
        graded = self.cli("grade", self.output, *arguments, **{"status": None, **options})
        return {mark["model"]: mark for mark in graded.json["results"]}


class Shipped:
    def __init__(self, folder):
        self.folder = folder
        self.record = json.loads((folder / "task.json").read_bytes())
        self.instruction = (folder / "instruction.md").read_text()
        self.reference = (folder / "solution.diff").read_bytes()

    @property
    def targets(self):
        return {_name(test) for test in self.own_targets}

    @property
    def own_targets(self):
        """The ids of those that were not derived."""
        return {test for test in self.record["fail_to_pass"] if "derived" not in test}

    @property
    def kept(self):
        return {_name(test) for test in self.record["pass_to_pass"]}

    @property
    def aside(self):
        return {_name(test): why for test, why in self.record["set_aside"].items()}

    def showing(self, text):
        """The files with this text, among those that a solver gets."""
        files = [*self.folder.glob("input/**/*"), *self.folder.glob("environment/**/*")]
        files.append(self.folder / "instruction.md")
        return [file for file in files if file.is_file() and text.encode() in file.read_bytes()]


def code(text):
    return textwrap.dedent(text).lstrip("\n")


def _name(test):
    return test.partition("::")[2]
