"""How time and memory grow with ten times the files, the commits or the tasks.

    python benchmarks/growth.py [flags of `stress-stack run`]

It makes a Python repository of small modules, each with its tests and with commits that fix one,
and runs it from an empty store: once as it is, then with one of the three sizes times ten.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from timing import kib_on_disk, timed

MODULE = '''def clamp_{n}(values, most):
    """Add up the values, and stop at `most` or at {cap}, whichever is less."""
    total = {n}
    for value in values:
        total = total + value
    return min(total, most, {cap})
'''
TESTS = """from shop.part_{n} import clamp_{n}


def test_sum():
    assert clamp_{n}([2, 3], 10**9) == {n} + 5


def test_most():
    assert clamp_{n}([50], {n} + 7) == {n} + 7


def test_cap():
    assert clamp_{n}([10**8], 10**9) == {cap}
"""
PROJECT = '[project]\nname = "shop"\nversion = "1"\n\n[tool.setuptools]\npackages = ["shop"]\n'


@dataclass(frozen=True)
class Size:
    files: int = 120
    commits: int = 300
    tasks: int = 4


def part(number: int, cap: int) -> dict[str, str]:
    return {
        f"shop/part_{number}.py": MODULE.format(n=number, cap=cap),
        f"tests/test_part_{number}.py": TESTS.format(n=number, cap=cap),
    }


def history(size: Size) -> Iterator[tuple[str, dict[str, str]]]:
    modules, files = size.files // 2, {"pyproject.toml": PROJECT, "shop/__init__.py": ""}
    for number in range(modules):
        files |= part(number, 10_000)
    yield "Start the shop", files
    for turn in range(1, size.commits):
        number, cap = turn % modules, 10_000 + turn
        yield f"Let clamp_{number} add up to {cap}", part(number, cap)


def build(folder: Path, size: Size) -> None:
    stream = ""
    for hour, (message, files) in enumerate(history(size)):
        stream += "commit refs/heads/main\n"
        stream += f"committer benchmark <benchmark@example.invalid> {1_760_000_000 + hour} +0000\n"
        stream += f"data {len(message)}\n{message}\n"
        for path, text in files.items():
            stream += f"M 644 inline {path}\ndata {len(text)}\n{text}\n"
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
    subprocess.run(["git", "reset", "--quiet", "--hard"], cwd=folder, check=True)
    (folder / "stress.yaml").write_text(f"version: 1\nquotas: {{total: {size.tasks}}}\n")


def measure(size: Size, flags: list[str]) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch), size)
        ran = timed(Path(scratch), "run", "--json", *flags)
        store = Path(scratch, ".stress_stack/store")
        kib = kib_on_disk(store / "objects.git", store / "results", content=True)
    if ran.status:
        raise SystemExit(f"{size} ended with status {ran.status}: {ran.printed}")
    figures = {"seconds": round(ran.seconds, 1), "peak_mib": ran.peak_mib, "store_content_kib": kib}
    return {**asdict(size), **figures}


def main() -> None:
    _, flags = argparse.ArgumentParser(description=__doc__).parse_known_args()
    os.environ.pop("STRESS_STACK_STORE", None)
    small = measure(Size(), flags)
    print(json.dumps(small), flush=True)
    for name, count in asdict(Size()).items():
        large = measure(replace(Size(), **{name: 10 * count}), flags)
        ratios = {f"{k}_ratio": round(large[k] / small[k], 1) for k in ("seconds", "peak_mib")}
        print(json.dumps({**large, **ratios}), flush=True)


if __name__ == "__main__":
    main()
