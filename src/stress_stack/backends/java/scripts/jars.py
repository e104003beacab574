"""Pinning the jars of a build, with those that the test runner adds and without the project's."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from .build_tools import DOWNLOADS, digest, fetch, place_of

ASM = ("org.ow2.asm:asm:9.9", "org.ow2.asm:asm-tree:9.9")
LAUNCHER = "org.junit.platform:junit-platform-launcher"
DOWNLOADED = re.compile(
    rf"{DOWNLOADS}/(?:maven/([^\s:]+?)|gradle/caches/modules-2/files-2\.1/([^/]+))"
    r"/([^/]+)/([^/]+)/(?(2)\w+/)(?:\3-\4-([^/\s:]+?)|[^/\s:]+?)\.jar\b"
)
# For a project that has no JUnit Platform of its own. It runs on Java 8.
_PLATFORM = "1.11.4"


class Jars:
    def __init__(self, tool: str, repositories: list[str]) -> None:
        self._tool, self._repositories = tool, repositories
        self.files: dict[str, Path | None] = {}
        """By coordinates. Those that the test runner adds have no file until they are pinned."""

    def add(self, downloaded: re.Match[str]) -> str:
        """The coordinates of a jar that the build tool has downloaded."""
        group = (downloaded[1] or downloaded[2]).replace("/", ".")
        jar = ":".join(filter(None, (group, *downloaded.groups()[2:])))
        self.files[jar] = Path(downloaded[0])
        return jar

    def names_in(self, place: str) -> list[str]:
        file = next((file for jar, file in self.files.items() if place_of(jar) == place), None)
        return ZipFile(file).namelist() if file else []

    def with_launcher(self, classpath: list[str], extra: list[str]) -> list[str]:
        """The class path, with the launcher and the engines that Maven or Gradle would add."""
        present = (jar.split(":") for jar in self.files if place_of(jar) in classpath)
        has = {f"{group}:{name}": version for group, name, version, *_ in present}
        platform = has.get("org.junit.platform:junit-platform-commons", _PLATFORM)
        # Up to JUnit 5, the platform's 1.x.y goes with the engines' 5.x.y.
        engines = re.sub(r"^1\.", "5.", platform)
        wanted = {LAUNCHER: platform, "org.opentest4j:opentest4j": "1.3.0"}
        wanted.update(
            {f"org.junit.platform:junit-platform-{n}": platform for n in ("engine", "commons")}
        )
        if "org.junit.jupiter:junit-jupiter-api" in has:
            wanted["org.junit.jupiter:junit-jupiter-engine"] = engines
        if "org.testng:testng" in has:
            wanted["org.junit.support:testng-engine"] = "1.0.6"
        if junit := has.get("junit:junit"):
            wanted["org.junit.vintage:junit-vintage-engine"] = engines
            if not re.match(r"4\.1[2-9]", junit):
                # The engine refuses an older JUnit, and a newer one runs the same tests.
                old = place_of(f"junit:junit:{has.pop('junit:junit')}")
                classpath = [entry for entry in classpath if entry != old]
                wanted.update({"junit:junit": "4.13.2", "org.hamcrest:hamcrest-core": "1.3"})
        added = [f"{name}:{version}" for name, version in wanted.items() if name not in has]
        return [*classpath, *self.wanted([*extra, *added])]

    def wanted(self, jars: list[str]) -> list[str]:
        for jar in jars:
            self.files.setdefault(jar, None)
        return list(map(place_of, jars))

    def lock(self, model: str, own_classes: set[str]) -> dict[str, Any]:
        """Of the jars that the text of the model names. `own_classes` are left out of each."""
        self.wanted(list(ASM))
        used = {j: file for j, file in self.files.items() if place_of(j) in model or j in ASM}
        # Maven notes where each file came from. A lock names other repositories only if it must.
        origins = (file.with_name("_remote.repositories") for file in used.values() if file)
        is_central = all(path.is_file() and ".jar>central=" in path.read_text() for path in origins)
        fetched = fetch(self._tool, {jar: None for jar in used if not used[jar]}, [])
        pins = {}
        for jar in sorted(used):
            file = used[jar] or fetched[jar]
            classes = (re.sub(r"\.class$", "", name) for name in ZipFile(file).namelist())
            copies = [] if jar in ASM else sorted(own_classes.intersection(classes))
            pins[jar] = {"sha256": digest(file), "without": copies}
        return {
            "format_version": 1,
            "tool": self._tool,
            "repositories": [] if is_central else self._repositories,
            "jars": pins,
        }
