"""What a Java repository says about its name, its build tool and the JDK that it needs."""

import re
from collections.abc import Iterator
from enum import StrEnum
from posixpath import basename

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.ci import ci_jobs
from stress_stack.backends.config_files import ConfigFiles, join, strings, text_of
from stress_stack.backends.java import LANGUAGE
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout

# A profile is mostly for a newer JDK than the project needs.
_NOT_IN_FORCE = re.compile(r"<!--.*?-->|<(profiles|parent)>.*?</\1>", re.DOTALL)
_LEVEL = re.compile(
    r"(?:<(?:maven\.compiler\.)?(?:release|source|target|testRelease|testSource)>"
    r"|<(?:java|jdk)[.-]?[vV]ersion>|<requireJavaVersion>\s*<version>\[?"
    r"|JavaLanguageVersion\.of\(|jvmToolchain\(|options\.release(?:\.set\(|\s*=)"
    r"|(?:source|target)Compatibility\s*=?\s*(?:JavaVersion\.VERSION_)?)"
    r"""\s*["']?(?:1[._])?(\d\d?)\b"""
)
_NUMBER = re.compile(r"<([\w.-]+)>([\d.]+)</")
_NAME = re.compile(r"""(?:<artifactId>|rootProject\.name\s*=\s*["'])([\w.-]+)""")
_VERSION_FILES = {".java-version": "^", ".sdkmanrc": "^java=", ".tool-versions": "^java "}


class JavaFact(StrEnum):
    BUILD_TOOL = "build_tool"
    GRADLE_VERSION = "gradle_version"
    LANGUAGE_LEVEL = "language_level"
    """A release of Java that some module needs at least."""
    JDK = "jdk"
    """A JDK that the project is built with, in CI or by its developers."""


def detect_project(files: Files, layout: Layout) -> Project:
    project = ConfigFiles(files, layout.root)
    manifest = next(name for name in LANGUAGE.manifests if project.has(name))
    is_maven = manifest == "pom.xml"
    facts = [Fact(JavaFact.BUILD_TOOL, "maven" if is_maven else "gradle", project.path(manifest))]
    wrapper = "gradle/wrapper/gradle-wrapper.properties"
    if not is_maven and (found := re.search(r"gradle-(\d+\.\d+)", project.text(wrapper))):
        facts.append(Fact(JavaFact.GRADLE_VERSION, found[1], project.path(wrapper)))
    endings = ("pom.xml",) if is_maven else (".gradle", ".gradle.kts")
    texts = {
        path: _NOT_IN_FORCE.sub("", text_of(files[path]))
        for path in sorted(files, key=lambda path: (path.count("/"), path))
        if path.endswith(endings) and "src/test/" not in path and path.startswith(layout.root)
    }
    numbers = {name: value for text in texts.values() for name, value in _NUMBER.findall(text)}
    levels = {
        level: path
        for path, text in texts.items()
        for level in _LEVEL.findall(re.sub(r"\$\{(.*?)\}", lambda m: numbers.get(m[1], ""), text))
    }
    facts += [Fact(JavaFact.LANGUAGE_LEVEL, *pair) for pair in sorted(levels.items())]
    facts += [*dict.fromkeys(_jdks(files, layout.root)), *licence_facts(files, layout.root)]
    name = next((found[1] for text in texts.values() if (found := _NAME.search(text))), "")
    name = name.removesuffix("-parent") or basename(layout.root) or "project"
    return Project("java", name, tuple(facts))


def _jdks(files: Files, root: str) -> Iterator[Fact]:
    for name, start in _VERSION_FILES.items():
        text = text_of(files.get(join(root, name), b""))
        if found := re.search(rf"{start}[a-z-]*(?:1\.)?(\d+)", text, re.MULTILINE):
            yield Fact(JavaFact.JDK, found[1], join(root, name))
    for job in (job for job in ci_jobs(ConfigFiles(files, "")) if not job.is_side_job):
        for table in job.settings:
            for key in (
                key for key in table if re.fullmatch(r"(?i)(java|jdk)([-_]?version)?", key)
            ):
                for value in strings(table, key):
                    if found := re.match(r"[a-z@-]*(?:1\.)?(\d+)", value):
                        yield Fact(JavaFact.JDK, found[1], job.origin)
