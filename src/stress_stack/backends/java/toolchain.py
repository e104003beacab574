"""Choosing a JDK and a build tool for a project, and finding or providing them on this machine."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.backends.java.detection import JavaFact
from stress_stack.domain.errors import SpecError
from stress_stack.sandbox.conda_forge import provide
from stress_stack.sandbox.protocol import HostToolchain

# The releases with long-term support, the most widely usable first.
_JDKS = (17, 21, 11, 8, 25)
_GRADLE_RUNS_ON = {6: range(8, 16), 7: range(8, 18), 8: range(8, 24), 9: range(17, 100)}
_VERSION = re.compile(r"(?:1\.)?([89]|[1-9]\d)(?:-(maven|gradle[6-9]))?")
# These hold released jars of well-known libraries, and the project may be one of those.
_SYSTEM_JARS = ("java", "maven", "maven-repo", "gradle")


@dataclass(frozen=True)
class JavaToolchain:
    jdk: int
    gradle: int | None
    """Gradle's major version. With None the build tool is Maven."""

    @classmethod
    def choose(cls, project: Project, version: str | None) -> "JavaToolchain":
        """`version` is a JDK, and may go on to name the build tool as `str` does."""
        given = _VERSION.fullmatch(version or "")
        if version is not None and given is None:
            raise SpecError(
                f"stages.deps.toolchain is {version!r}, which is not a JDK of 8 or later.",
                'Give a version such as "21", or one with Gradle\'s, such as "21-gradle9".',
            )
        if given and given[2]:
            return cls(int(given[1]), None if given[2] == "maven" else int(given[2][-1]))
        jdks = [int(given[1])] if given else _suitable_jdks(project)
        if project.values(JavaFact.BUILD_TOOL) != ["gradle"]:
            return cls(jdks[0], None)
        major, minor = map(int, [*project.values(JavaFact.GRADLE_VERSION), "8.0"][0].split("."))
        # conda-forge's Gradle 7 ends at 7.4.
        wanted = min(max(major + ((major, minor) > (7, 4) and major == 7), 6), 9)
        gradles = sorted(_GRADLE_RUNS_ON, key=lambda each: abs(each - wanted))
        return next(cls(j, g) for g in gradles for j in jdks if j in _GRADLE_RUNS_ON[g])

    def __str__(self) -> str:
        return f"{self.jdk}-{self.tool}{self.gradle or ''}"

    @property
    def tool(self) -> str:
        return "gradle" if self.gradle else "maven"

    @property
    def image(self) -> str:
        if self.gradle:
            return f"gradle:{self.gradle}-jdk{self.jdk}"
        return f"maven:3.9-eclipse-temurin-{self.jdk}"

    def find_on_host(self) -> HostToolchain:
        """Only installs see the build tool, since its own libraries may include the project."""
        # Maven has the hook through which it describes a build from 3.9 on.
        program, series = ("gradle", self.gradle) if self.gradle else ("mvn", "3.9")
        elsewhere = [*Path("/usr/lib/jvm").glob("*"), *home_folder().glob(".sdkman/*/java/*")]
        javacs = [*programs_on_path("javac"), *(home / "bin/javac" for home in sorted(elsewhere))]
        jdk = next((home for home in _homes(javacs) if _jdk_version(home) == self.jdk), None)
        core = f"lib/{self.tool}-core-{series}.*.jar"
        homes = _homes(programs_on_path(program))
        # A Linux distribution's copy is made of links to the system's jars, which are hidden.
        tool = next((h for h in homes if any(not p.is_symlink() for p in h.glob(core))), None)
        bound = jdk
        if jdk is None or tool is None:
            prefix = provide(f"openjdk={self.jdk}", f"{self.tool}={series}").path
            provided = _homes([prefix / "bin/javac", prefix / "bin" / program])
            jdk, tool, bound = jdk or provided[0], tool or provided[1], jdk or prefix
        # Not every JDK has a `release` file.
        build = output_of(jdk / "bin/java", "-Xinternalversion") + min(tool.glob(core)).name
        return host_toolchain(
            fingerprint("java", str(self), build.encode()),
            (bound or jdk,),
            [(name, jdk / "bin" / name) for name in ("java", "javac", "javap", "jar")],
            (tool, *(Path("/usr/share", name) for name in _SYSTEM_JARS)),
            [(f"{self.tool}-home", tool)],
            image=self.image,
        )


def _suitable_jdks(project: Project) -> list[int]:
    """Those that can compile it, starting with the ones that it is known to be built with."""
    least = max(map(int, project.values(JavaFact.LANGUAGE_LEVEL)), default=8)
    known = set(map(int, project.values(JavaFact.JDK)))
    fitting = sorted((jdk for jdk in _JDKS if jdk >= least), key=lambda jdk: jdk not in known)
    return fitting or [least]


def _homes(programs: Iterable[Path]) -> list[Path]:
    return [program.resolve().parent.parent for program in programs if program.is_file()]


def _jdk_version(home: Path) -> int | None:
    text = (home / "release").read_text(errors="replace") if (home / "release").is_file() else ""
    found = re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', text)
    return int(found[1]) if found else None
