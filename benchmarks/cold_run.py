"""The tasks that a cold run gives for each repository in a folder.

    python benchmarks/cold_run.py FOLDER [--keep DIR] [flags of `stress-stack run`]

Each is cloned anew and run with an empty store. speed.py has the times as ratios.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from timing import timed


def measure(source: Path, clone: Path, flags: list[str]) -> dict:
    subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
    cold = timed(clone, "run", ".", "--json", *flags)
    run = cold.result
    commit = subprocess.check_output(
        ["git", "-C", clone, "rev-parse", "--short", "HEAD"], text=True
    )
    figures = {"repository": source.name, "commit": commit.strip(), "status": cold.status}
    if "funnel" not in run:
        return {**figures, "error": run.get("error", "it crashed").partition("\n")[0]}
    records = sorted(Path(run["output"]).glob("tasks/*/task.json"))
    tasks = [json.loads(record.read_text()) for record in records]
    rejected = Counter()
    for loss in run["funnel"]["losses"]:
        rejected.update({loss["gate"]: loss["count"]} if loss["gate"] else {})
    figures |= {
        "backend": run["backend"],
        "seconds": round(cold.seconds),
        "tasks": len(tasks),
        "lines": sorted(task["lines"] for task in tasks),
        "sources": Counter(task["source"] for task in tasks),
        "modules": len({task["module"] for task in tasks}),
        "tried": run["funnel"]["tried"],
        "rejected": rejected,
    }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of git repositories")
    parser.add_argument("--keep", type=Path, help="leave the clones and their output here")
    arguments, flags = parser.parse_known_args()
    os.environ.pop("STRESS_STACK_STORE", None)
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(arguments.folder.iterdir()):
            clone = (arguments.keep or Path(scratch)).resolve() / source.name
            print(json.dumps(measure(source, clone, flags)), flush=True)


if __name__ == "__main__":
    main()
