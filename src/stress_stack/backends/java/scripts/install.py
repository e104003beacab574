"""Fills the environment from jars.json in the current folder, and compiles the hooks."""

from __future__ import annotations

import json
import re
import shutil
import sys
from pathlib import Path
from zipfile import ZipFile

from stress_stack.backends.java.runner.model import HOOKS, JAVAC_CLASSES, LIBRARY_PACKAGES

from .build_tools import ToolError, compile_java, fetch, home_of, place_of
from .jars import ASM, LAUNCHER


def main() -> None:
    lock = json.loads(Path("jars.json").read_text())
    pins, hooks = lock["jars"], Path(HOOKS)
    hashes = {jar: pin["sha256"] for jar, pin in pins.items()}
    cached = fetch(lock["tool"], hashes, lock["repositories"])
    packages: set[str] = set()
    for jar, pin in pins.items():
        _copy(cached[jar], Path(place_of(jar)), set(pin["without"]))
        classes = (name for name in ZipFile(place_of(jar)).namelist() if name.endswith(".class"))
        packages.update(name.rpartition("/")[0] for name in classes)
    Path(LIBRARY_PACKAGES).write_text("\n".join(sorted(packages)), "utf-8")
    for number, jar in enumerate(ASM):
        _copy(cached[jar], hooks / f"asm/{number}.jar", set())
    # What is compiled against the oldest launcher runs on the others too.
    versions = [jar.rpartition(":")[2] for jar in pins if jar.startswith(f"{LAUNCHER}:")]
    oldest = min(versions, key=lambda version: list(map(int, re.findall(r"\d+", version))))
    platform = [place_of(j) for j in pins if re.match(rf"org\.junit\.platform:.*:{oldest}$", j)]
    others = [place_of(jar) for jar in pins if jar.startswith(("org.junit.platform", "org.opent"))]
    compile_java("LineHits.java", [], hooks / "LineHits")
    compile_java("LineProbes.java", [hooks / "asm/*"], hooks / "LineProbes")
    launcher = (
        "TestLauncher.java",
        [hooks / "LineHits", *platform, *others],
        hooks / "TestLauncher",
    )
    try:
        compile_java(*launcher, "-J-XX:+UseSerialGC", f"-J-XX:ArchiveClassesAtExit={JAVAC_CLASSES}")
    except ToolError:
        compile_java(*launcher)
    if Path("in-image").exists():
        # The build tool's own libraries may include a release of the project.
        shutil.rmtree(home_of(lock["tool"]) / "lib")


def _copy(jar: Path, place: Path, without: set[str]) -> None:
    """`without` are top-level classes. A jar that loses any loses its signature too."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not without:
        shutil.copyfile(jar, place)
        return
    with ZipFile(jar) as old, ZipFile(place, "w") as new:
        for entry in old.infolist():
            top = re.sub(r"^META-INF/versions/\d+/|(\$.*)?\.(class|java)$", "", entry.filename)
            if top not in without and not re.fullmatch(r"META-INF/.*\.(SF|[RD]SA)", entry.filename):
                new.writestr(entry, old.read(entry))


if __name__ == "__main__":
    try:
        main()
    except ToolError as error:
        sys.exit(str(error))
