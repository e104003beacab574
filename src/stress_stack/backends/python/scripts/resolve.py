"""Pin requirements by hash, and pin the build requirements of those that have no wheel.

Usage: resolve.py INPUTS OUTPUTS [option of uv]...

INPUTS has requirements.in, constraints.txt, excludes.txt, overrides.txt and preferences.txt.
OUTPUTS gets requirements.lock, sources/NAME.lock with sources/NAME.build.lock, and `native` if a
compiler was needed; or else `failure`, which holds uv's message.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PIN = re.compile(r"^([\w.-]+)==\S+(?: \\\n +--hash=\S+)*", re.MULTILINE)
BUILD_REQUIREMENTS = re.compile(r"Installing build requirements?: (.*)")


class UvError(Exception):
    pass


def uv(*arguments: str) -> str:
    done = subprocess.run(
        ["uv", "pip", *arguments, "--python", sys.executable],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise UvError(re.sub(r"(?m)^\s*(DEBUG|TRACE|INFO|WARN) .*\n", "", done.stderr))
    return done.stderr


def compile_lock(source: str, lock: Path, *options: str) -> None:
    uv("compile", source, "-o", str(lock), "--generate-hashes", "--no-header", *options)


def has_wheels(pins: str) -> bool:
    Path("probe.txt").write_text(pins)
    try:
        uv("install", "--dry-run", "--no-deps", "--only-binary", ":all:", "-r", "probe.txt")
    except UvError:
        return False
    return True


def pin_build(name: str, pin: str, outputs: Path, options: list[str]) -> None:
    """Build it afresh, because only a real build shows what a setup.py asks for."""
    sources = outputs / "sources"
    sources.mkdir(exist_ok=True)
    lock = sources / f"{name}.lock"
    lock.write_text(pin + "\n")
    target = Path(tempfile.mkdtemp())
    log = uv(
        *("install", "--verbose", "--no-cache", "--no-deps", "--target", str(target)),
        *("-r", str(lock), *options),
    )
    if any(target.rglob("*.so")):
        (outputs / "native").write_text(name)
    used = (entry for line in BUILD_REQUIREMENTS.findall(log) for entry in line.split(", "))
    # A build requirement that is built in turn may itself use another version of the same tool.
    latest = {entry.partition("==")[0]: entry for entry in used}
    Path("build.in").write_text("\n".join(latest.values()))
    compile_lock("build.in", sources / f"{name}.build.lock", "--no-deps", "--no-annotate")


def resolve(outputs: Path, options: list[str]) -> None:
    lock = outputs / "requirements.lock"
    # uv keeps the versions that it finds in its output file, where it can.
    shutil.copyfile("preferences.txt", lock)
    inputs = [f"--{kind}={kind}.txt" for kind in ("constraints", "excludes", "overrides")]
    compile_lock("requirements.in", lock, *inputs, *options)
    text = lock.read_text()
    if not has_wheels(text):
        for pin in PIN.finditer(text):
            if not has_wheels(pin[0]):
                pin_build(pin[1], pin[0], outputs, options)


def main(inputs: str, outputs: str, *options: str) -> None:
    work = Path(tempfile.mkdtemp())
    for path in Path(inputs).iterdir():
        shutil.copyfile(path, work / path.name)
    os.chdir(work)
    try:
        resolve(Path(outputs), list(options))
    except UvError as error:
        Path(outputs, "failure").write_text(str(error), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
