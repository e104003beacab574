"""The hunt against plain atheris, in equal CPU time and from the same samples.

    python benchmarks/fuzzing.py FOLDER [--seconds N] [--seeds N] [--keep DIR]

Beside each Python repository FOLDER/NAME lies FOLDER/NAME.yaml: a spec with one hunt, which has
`call`, `expected` and `samples`. The hunt runs first, with its packages installed and its tests'
inputs recorded already. Plain atheris then gets the CPU time that all of the hunt's processes used,
reducing included. It runs on this machine and in no sandbox, and goes on after each failure.

Both sides' failing inputs are then run by one function, which names the cause of each: the type of
the exception and the last line of the package that it came through. All hangs are one cause.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import yaml

PLAIN = Path(__file__).with_name("plain_atheris.py")


def cpu_of_tree(root: int) -> float:
    """Of a process and all below it, with what they have waited for."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields, pid = stat.read_text().rpartition(") ")[2].split(), int(stat.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    own = [root]
    for pid in own:
        own += [child for child, parent in parents.items() if parent == pid]
    return sum(ticks.get(pid, 0) for pid in own) / os.sysconf("SC_CLK_TCK")


def hunt(clone: Path, seconds: int, seed: int) -> tuple[dict, float]:
    shutil.rmtree(clone / ".stress_stack/hunts", ignore_errors=True)
    flags = ["--for", f"{seconds}s", "--seed", str(seed), "--rounds", "1000", "--jobs", "1"]
    command, cpu = [sys.executable, "-m", "stress_stack", "hunt", "--json", *flags], 0.0
    with tempfile.TemporaryFile() as printed:
        with subprocess.Popen(command, cwd=clone, stdout=printed) as child:
            while child.poll() is None:
                cpu = max(cpu, cpu_of_tree(child.pid))
                time.sleep(0.25)
        printed.seek(0)
        result = json.load(printed)
    if "error" in result:
        sys.exit(result["error"])
    return result, cpu


def plain(python: Path, keys: dict, clone: Path, home: Path, cpu: float, seed: int) -> int:
    """Leaves its failing inputs in home/found, and gives how many inputs it ran."""
    shutil.rmtree(home, ignore_errors=True)
    for name in ("corpus", "found"):
        (home / name).mkdir(parents=True)
    for number, sample in enumerate(p for glob in keys["samples"] for p in clone.glob(glob)):
        shutil.copy(sample, home / "corpus" / str(number))
    inputs = starts = 0
    while cpu > 1:
        flags = [f"-seed={seed + 1000 * starts}", "-timeout=5", "-artifact_prefix=found/"]
        command = [python, PLAIN, "fuzz", json.dumps(keys), str(cpu), *flags, "corpus"]
        with (home / "log").open("w+b") as log:
            child = subprocess.Popen(command, cwd=home, stdout=log, stderr=log)
            usage = os.wait4(child.pid, 0)[2]
        cpu, starts = cpu - usage.ru_utime - usage.ru_stime, starts + 1
        inputs += int.from_bytes((home / "count").read_bytes())
    return inputs


def causes(python: Path, keys: dict, inputs: list[Path]) -> set[str]:
    command = [python, PLAIN, "causes", json.dumps(keys), *inputs]
    return set(json.loads(subprocess.check_output(command).splitlines()[-1]))


def measure(source: Path, home: Path, seconds: int, seeds: int) -> None:
    clone, python = home / "clone", home / "venv/bin/python"
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, home / "venv"], check=True)
        subprocess.run([*uv, "pip", "install", "-p", python, "atheris", clone], check=True)
    shutil.copy(source.with_name(f"{source.name}.yaml"), clone / "stress.yaml")
    (keys,) = yaml.safe_load((clone / "stress.yaml").read_text())["hunts"].values()
    hunt(clone, 1, 0)
    for seed in range(1, seeds + 1):
        result, cpu = hunt(clone, seconds, 100 * seed)
        ours = causes(python, keys, [Path(bug["repro"]) for bug in result["bugs"]])
        inputs = plain(python, keys, clone, home / "plain", cpu, seed)
        theirs = causes(python, keys, sorted((home / "plain/found").iterdir()))
        figures = {"repository": source.name, "seed": seed, "cpu_seconds": round(cpu)}
        figures["causes"] = {"hunt": len(ours), "atheris": len(theirs), "both": len(ours & theirs)}
        figures["inputs_a_second"] = {
            "hunt": round(result["inputs"] / cpu),
            "atheris": round(inputs / cpu),
        }
        print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of git repositories")
    parser.add_argument("--seconds", type=int, default=60, help="how long each hunt runs")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="leave the clones and their stores here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(path.parent for path in arguments.folder.resolve().glob("*/.git")):
            home = (arguments.keep or Path(scratch)).resolve() / source.name
            measure(source, home, arguments.seconds, arguments.seeds)


if __name__ == "__main__":
    main()
