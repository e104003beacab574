"""Speed and disk use on each repository in a folder, in plain runs of its own suite (U).

    python benchmarks/speed.py FOLDER [--rows idle,naive,commit,all] [flags of `stress-stack run`]

Each is cloned anew, and run with an empty store. The other rows start from what that leaves:

idle    `plan` and `apply` with nothing to do, and `--help`
naive   the same gate runs, serially, each a whole suite in a fresh sandbox
commit  a run after one more commit, which adds a line to the first task's module
all     `total: all` with mutation, in the compact layout and from an empty store
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import naive
from timing import Timed, cores, kib_on_disk, timed, unit

from stress_stack.store.atomic import remove

EVERY_SOURCE = {"sources": ["history", "excision", "mutation"], "mutation_limit": 340}
TRACE = ".git/trace.json"


@dataclass(frozen=True)
class Bench:
    clone: Path
    flags: list[str]
    spec: dict
    sample: int

    def run(self, **settings) -> Timed:
        (self.clone / "stress.yaml").write_text(json.dumps(self.spec | settings))
        ran = timed(self.clone, "run", "--json", *self.flags, trace=self.clone / TRACE)
        if "funnel" not in ran.result:
            raise SystemExit(f"{self.clone.name}: {ran.result.get('error', 'the run crashed')}")
        return ran

    def git(self, *arguments: str) -> str:
        author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
        return subprocess.check_output(["git", *author, *arguments], cwd=self.clone, text=True)

    def read(self, path: str) -> dict:
        return json.loads((self.clone / path).read_text())

    def tasks(self) -> list[dict]:
        return self.read("output/tasks.json")["tasks"]

    def steps(self) -> list[dict]:
        return self.read(".stress_stack/pipeline_run.json")["steps"]

    def disk(self) -> dict:
        store = self.clone / ".stress_stack/store"
        parts = [part for part in store.iterdir() if part.name != "sandboxes"]
        tracked = self.git("ls-files", "-z").split("\0")[:-1]
        return {
            "tree_kib": sum((self.clone / path).lstat().st_blocks for path in tracked) // 2,
            "store_kib": kib_on_disk(*parts),
            "store_content_kib": kib_on_disk(*parts, content=True),
            "output_kib": kib_on_disk(self.clone / "output"),
            "output_content_kib": kib_on_disk(self.clone / "output", content=True),
        }


def idle(bench: Bench, cold: Timed, plain: float) -> dict:
    def units(*arguments: str) -> float:
        times = [timed(bench.clone, *arguments).seconds for _ in range(7)]
        return round(statistics.median(times) / plain, 2)

    return {name.lstrip("-"): units(name) for name in ("plan", "apply", "--help")}


def baseline(bench: Bench, cold: Timed, plain: float) -> dict:
    runs, seconds = naive.baseline(bench.clone, cold.result["backend"], bench.sample)
    return {"runs": runs, "timed": min(bench.sample or runs, runs), "units": round(seconds / plain)}


def commit(bench: Bench, cold: Timed, plain: float) -> dict:
    with (bench.clone / bench.tasks()[0]["module"]).open("a") as module:
        module.write("\n")
    bench.git("commit", "--quiet", "--all", "--message", "Add a line")
    again = bench.run()
    bench.git("reset", "--quiet", "--hard", "HEAD~")
    history = [step for step in bench.steps() if step["id"].startswith("validate:history-")]
    return {
        "share_of_cold": round(again.seconds / cold.seconds, 2),
        **bench.read(TRACE),
        "history_verdicts": len(history),
        "reused": sum(step["status"] == "cached" for step in history),
    }


def everything(bench: Bench, cold: Timed, plain: float) -> dict:
    remove(bench.clone / ".stress_stack")
    remove(bench.clone / "output")
    stages = {**bench.spec.get("stages", {}), "mine": EVERY_SOURCE}
    ran = bench.run(layout="compact", quotas={"total": "all"}, stages=stages)
    # The run is long, so U is the mean of one from before it and one from after.
    plain, count = (plain + unit(bench.clone, ran.result["backend"])) / 2, len(bench.tasks())
    return {
        "tasks": count,
        "tried": ran.result["funnel"]["tried"],
        "seconds": round(ran.seconds),
        "unit_seconds": round(plain, 2),
        "units_each": round(ran.seconds / plain / count, 2),
        "peak_mib": ran.peak_mib,
        **bench.read(TRACE),
        **bench.disk(),
    }


ROWS = {"idle": idle, "naive": baseline, "commit": commit, "all": everything}


def measure(bench: Bench, rows: list[str]) -> None:
    cold = bench.run()
    plain = unit(bench.clone, cold.result["backend"])
    where = {
        "repository": bench.clone.name,
        "commit": bench.git("rev-parse", "--short", "HEAD").strip(),
        "backend": cold.result["backend"],
    }
    figures = {
        "cores": cores(),
        "tasks": len(bench.tasks()),
        "tried": cold.result["funnel"]["tried"],
        "seconds": round(cold.seconds, 1),
        "unit_seconds": round(plain, 2),
        "units": round(cold.seconds / plain, 1),
        "peak_mib": cold.peak_mib,
        "stage_seconds": {s["id"]: s["seconds"] for s in bench.steps() if s["id"] == s["stage"]},
        **bench.read(TRACE),
        **bench.disk(),
    }
    print(json.dumps({**where, "row": "cold", **figures}), flush=True)
    for row in (row for row in ROWS if row in rows):
        print(json.dumps({**where, "row": row, **ROWS[row](bench, cold, plain)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder of git repositories")
    parser.add_argument("--rows", default=",".join(ROWS), help="those besides the cold run")
    parser.add_argument("--sample", type=int, default=0, help="time only so many naive runs")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--base-image", help="for Docker")
    parser.add_argument("--keep", type=Path, help="leave the clones and their output here")
    arguments, flags = parser.parse_known_args()
    rows = [row for row in arguments.rows.split(",") if row]
    if unknown := sorted(set(rows) - ROWS.keys()):
        parser.error(f"--rows: no row is called {unknown[0]}")
    spec = {"version": 1, "sandbox": {"backend": arguments.backend}}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.base_image:
            # In the user's layer, where it needs no trust.
            os.environ["XDG_CONFIG_HOME"] = str(Path(scratch, ".config"))
            key = "stages.container.base_image"
            timed(Path(scratch), "spec", "set", "--layer", "user", key, arguments.base_image)
        for source in sorted(arguments.folder.iterdir()):
            clone = (arguments.keep or Path(scratch)).resolve() / source.name
            subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
            measure(Bench(clone, flags, spec, arguments.sample), rows)


if __name__ == "__main__":
    os.environ.pop("STRESS_STACK_STORE", None)
    main()
