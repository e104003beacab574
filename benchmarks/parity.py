"""How many of the tests that pass under a project's own command also pass in our sandbox.

    python benchmarks/parity.py FOLDER [--keep DIR] [--tasks N] [--jobs N] [--backend NAME]

Beside each repository FOLDER/NAME lies FOLDER/NAME.sh, which installs and tests the project as its
own docs say. It is run by bash in a fresh clone, on this machine and in no sandbox. It leaves JUnit
XML in the folder $RESULTS, or else `.txt` files with the name of one passed test on each line.
Those results are kept in FOLDER/NAME.results, and used again. FOLDER/NAME.yaml, if there is one, is
the spec.

A test is at parity if it passes in every run of `stress-stack container`. Each of the others is
listed with the reason that we give. With --tasks, that many tasks are then asked for, of any mix.
"""

import argparse
import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

from timing import timed

_PROBLEMS = ("failure", "error", "skipped")


def words(text: str) -> tuple[str, ...]:
    """Tools put other marks between a name's parts, and escape other characters, even twice."""
    return tuple(re.findall(r"[^\W_]+", html.unescape(text)))


def own_passes(source: Path) -> list[tuple[str, str]]:
    """The class and the name of each test that passes under the project's own command."""
    results = source.with_name(f"{source.name}.results")
    if not results.is_dir():
        with tempfile.TemporaryDirectory() as scratch:
            clone, fresh = Path(scratch, source.name), Path(scratch, "results")
            fresh.mkdir()
            subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
            subprocess.run(
                ["bash", source.with_name(f"{source.name}.sh")],
                cwd=clone,
                env={**os.environ, "RESULTS": str(fresh)},
                stdout=sys.stderr,
            )
            if not any(fresh.iterdir()):
                sys.exit(f"{source.name}.sh left nothing in $RESULTS.")
            shutil.copytree(fresh, results)
    cases = [
        (case.get("classname", ""), case.get("name", ""))
        for path in sorted(results.rglob("*.xml"))
        for case in ElementTree.parse(path).iter("testcase")
        if all(case.find(tag) is None for tag in _PROBLEMS)
    ]
    lines = (
        line for path in sorted(results.rglob("*.txt")) for line in path.read_text().split("\n")
    )
    return cases + [("", line) for line in lines if line.strip()]


def our_outcomes(container: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Why each test, and each file that was not loaded, is set aside; "" for a test that is not."""
    tests, files = {}, {}
    for case in ElementTree.parse(container / "first.xml").iter("testcase"):
        reason = "".join(f"{problem.get('type')}: {problem.get('message')}" for problem in case)
        if case.get("name") == "(loading)":
            files[case.get("classname", "")] = reason
        else:
            tests[case.get("name", "")] = reason
    for test in json.loads((container / "baseline.json").read_text())["unsteady"]:
        tests[test] = tests.get(test) or "its result varies between runs, dates or time zones"
    return tests, files


def paired(own: list[tuple[str, str]], ours: list[str]) -> list[str | None]:
    """For each of the project's tests, our id for it. No id is used twice.

    An id must have the words of the name, in order. The closest such pairs are made first.
    """
    spelled = {test: words(test) for test in ours}
    by_word = defaultdict(set)
    for test, parts in spelled.items():
        for word in parts:
            by_word[word].add(test)
    pairs = []
    for at, (owner, name) in enumerate(own):
        wanted, whole = words(name), Counter(words(f"{owner} {name}"))
        for test in min((by_word[word] for word in wanted), key=len, default=ours):
            rest = iter(spelled[test])
            if all(word in rest for word in wanted):
                held = Counter(spelled[test])
                pairs.append(((whole - held).total(), (held - whole).total(), at, test))
    found: list[str | None] = [None] * len(own)
    taken = set()
    for *_, at, test in sorted(pairs):
        if found[at] is None and test not in taken:
            found[at] = test
            taken.add(test)
    return found


def compare(own: list[tuple[str, str]], container: Path) -> dict:
    tests, files = our_outcomes(container)
    lost = defaultdict(list)
    for (owner, name), test in zip(own, paired(own, list(tests)), strict=True):
        if reason := "not run" if test is None else tests[test]:
            lost[" ".join(reason.split())[:160]].append(test or f"{owner} {name}".strip())
    kept = len(own) - sum(map(len, lost.values()))
    return {
        "ours": kept,
        "parity": round(kept / len(own), 4),
        "lost": [
            {"reason": reason, "tests": len(names), "such_as": names[:3]}
            for reason, names in sorted(lost.items(), key=lambda item: -len(item[1]))[:12]
        ],
        "unloaded": {path: reason[:160] for path, reason in list(files.items())[:5]},
    }


def measure(source: Path, clone: Path, tasks: int, flags: list[str]) -> dict:
    own = own_passes(source)
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
    spec = source.with_name(f"{source.name}.yaml")
    (clone / "stress.yaml").write_text(spec.read_text() if spec.exists() else "version: 1\n")
    figures = {"repository": source.name, "own": len(own)}
    container = timed(clone, "container", ".", "--json", *flags)
    figures["container_seconds"] = round(container.seconds)
    if container.status or not own:
        return {
            **figures,
            "parity": 0,
            "error": container.result.get("error", "no own test passed"),
        }
    figures |= compare(own, clone / ".stress_stack/container")
    if tasks:
        timed(clone, "spec", "set", "quotas.total", str(tasks))
        timed(clone, "spec", "set", "quotas.prefer", "[]")
        run = timed(clone, "run", ".", "--json", *flags)
        made = len(list(Path(run.result.get("output", clone / "output")).glob("tasks/*/task.json")))
        figures |= {"tasks": made, "task_seconds": round(run.seconds)}
        figures |= {"error": run.result["error"]} if "error" in run.result else {}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of git repositories")
    parser.add_argument("--keep", type=Path, help="leave the clones and their stores here")
    parser.add_argument("--tasks", type=int, default=0, help="how many tasks to ask for")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(path.parent for path in arguments.folder.resolve().glob("*/.git")):
            clone = (arguments.keep or Path(scratch)).resolve() / source.name
            print(json.dumps(measure(source, clone, arguments.tasks, flags)), flush=True)


if __name__ == "__main__":
    main()
