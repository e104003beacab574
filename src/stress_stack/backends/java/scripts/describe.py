"""Asks Maven or Gradle for its modules, and gives them in one form: that of describe.gradle."""

from __future__ import annotations

import json
import os
import re
import shlex
import tempfile
from pathlib import Path
from typing import Any, Dict
from xml.etree.ElementTree import Element, parse

from .build_tools import compile_java, home_of, run

Module = Dict[str, Any]

_TEST_CLASSES = ["**/Test*.java", "**/*Test.java", "**/*Tests.java", "**/*TestCase.java"]


def describe(tool: str, folder: Path) -> tuple[list[Module], str]:
    """The modules, and what the tool printed."""
    out = Path(tempfile.mkdtemp())
    if tool == "gradle":
        # It would have Gradle download another JDK to run on.
        (folder / "gradle/gradle-daemon-jvm.properties").unlink(missing_ok=True)
        script = str(Path(__file__).with_name("describe.gradle"))
        tasks = ("--continue", "testClasses", "describeBuild")
        log = run(tool, folder, "-I", script, f"-Dstressstack.out={out}", *tasks)
        return [json.loads(path.read_bytes()) for path in sorted(out.glob("*.json"))], log
    extension = out / "extension"
    compile_java("DescribeBuild.java", [f"{home_of(tool)}/lib/*"], extension)
    (extension / "META-INF/sisu").mkdir(parents=True)
    (extension / "META-INF/sisu/javax.inject.Named").write_text("stressstack.DescribeBuild\n")
    options = (f"-Dmaven.ext.class.path={extension}", f"-Dstressstack.out={out}")
    log = run(tool, folder, *options, "--fail-never", "test")
    return [_maven_module(parse(path).getroot()) for path in sorted(out.glob("*.xml"))], log


def _maven_module(module: Element) -> Module:
    base, sets = _text(module, "folder"), {}
    properties = dict(each.partition("=")[::2] for each in _texts(module, "properties/property"))
    tested = (
        each
        for each in module.findall("test")
        if "true" not in (_text(each, name) for name in ("skip", "skipTests", "skipExec"))
    )
    suites = [_maven_suite(base, each, properties) for each in tested]
    used = {entry for suite in suites for entry in suite["classpath"]}
    for goal, skip in (("compile", "skipMain"), ("testCompile", "skip")):
        runs = [each for each in module.findall(goal) if _text(each, skip) != "true"]
        for at, (output, own) in enumerate(_by_output(module, runs).items()):
            if at == 0 or output in used:
                sets[output] = _joined_set(base, own, output)
    return {
        "name": _text(module, "name"),
        "output": _text(module, "output"),
        "sets": sets,
        "suites": [suite for suite in suites if suite["classes"]["folder"] in sets],
        "aliases": {},
        "repositories": _texts(module, "repository"),
        "problems": _texts(module, "problem"),
        "skipped": _texts(module, "skipped"),
    }


def _by_output(module: Element, runs: list[Element]) -> dict[str, list[Element]]:
    """The compiler's executions. The main one comes first, before those for a part of the files."""
    found: dict[str, list[Element]] = {}

    def is_overlay(run: Element) -> bool:
        return _text(run, "multiReleaseOutput") == "true"

    for each in sorted(runs, key=lambda run: (is_overlay(run), bool(_list(run, "includes")))):
        output = _text(each, "outputDirectory") or _text(module, "output")
        if is_overlay(each):
            output += f"/META-INF/versions/{_text(each, 'release')}"
        if _list(each, "includes") != ["module-info.java"]:
            found.setdefault(_path(_text(module, "folder"), output), []).append(each)
    return found


def _joined_set(base: str, runs: list[Element], output: str) -> dict[str, Any]:
    """The first execution, with the files of those others that its settings can compile too."""

    def level(run: Element) -> int:
        named = _text(run, "release") or _text(run, "target")
        return int(re.sub(r"^1\.|\D", "", named) or 0)

    first, *others = (_maven_set(base, each, output) for each in runs)
    for each, other in zip(runs[1:], others):
        if level(each) <= level(runs[0]) and other["processors"] == first["processors"]:
            first["sources"] += [
                files for files in other["sources"] if files not in first["sources"]
            ]
    if _text(runs[0], "multiReleaseOutput") == "true":
        first["resources"] = []
    return first


def _maven_set(base: str, settings: Element, output: str) -> dict[str, Any]:
    is_test = settings.tag == "testCompile"

    def own(name: str) -> str:
        """The name of the setting for tests, where there is one."""
        for_tests = f"test{name[0].upper()}{name[1:]}"
        return for_tests if is_test and _list(settings, for_tests) else name

    release, source, target = (_text(settings, own(n)) for n in ("release", "source", "target"))
    options = ["--release", release] if release else ["-source", source, "-target", target]
    options += ["-encoding", _text(settings, "encoding") or "UTF-8"]
    options += _texts(settings, "compilerArgs/*") + _text(settings, own("compilerArgument")).split()
    options += [f"-proc:{_text(settings, 'proc')}"]
    options += ["-processor", ",".join(_list(settings, "annotationProcessors"))]
    flags = {"parameters": "-parameters", "enablePreview": "--enable-preview"}
    options += [flag for name, flag in flags.items() if _text(settings, name) == "true"]
    patterns = [f"test{n.title()}" if is_test else n for n in ("includes", "excludes")]
    return {
        "is_test": is_test,
        "sources": [
            _files(_path(base, root), *(_list(settings, name) for name in patterns))
            for root in _list(settings, "compileSourceRoots")
        ],
        "resources": [
            {
                **_files(
                    _path(base, _text(e, "folder")), _list(e, "includes"), _list(e, "excludes")
                ),
                "target": os.path.relpath(_path(output, _text(e, "target")), output),
            }
            for e in settings.findall("resource")
        ],
        "processed": output,
        "classpath": _texts(settings, "entry"),
        "processors": _texts(settings, "processor") or None,
        "options": options,
    }


def _maven_suite(base: str, settings: Element, properties: dict[str, str]) -> dict[str, Any]:
    # Surefire fills in `@{name}` late, so that another plugin can add its agent.
    line = re.sub(r"[@$]\{(.*?)\}", lambda m: properties.get(m[1], ""), _text(settings, "argLine"))
    given = {_text(e, "name"): _text(e, "value") for e in settings.findall("systemProperties/*")}
    given.update((e.tag, e.text or "") for e in settings.findall("systemPropertyVariables/*"))
    options = ["-ea"] * (_text(settings, "enableAssertions") != "false") + shlex.split(line)
    options += [f"-D{name}={value}" for name, value in {"basedir": base, **given}.items() if name]
    includes = _list(settings, "includes") or _TEST_CLASSES
    excludes = _list(settings, "excludes") or ["**/*$*"]
    output = _path(base, _text(settings, "testClassesDirectory"))
    more = [_path(base, entry) for entry in _list(settings, "additionalClasspathElements")]
    return {
        "classes": _files(output, _class_patterns(includes), _class_patterns(excludes)),
        "folder": _path(base, _text(settings, "workingDirectory")),
        "classpath": _texts(settings, "entry") + more,
        "options": options,
        "variables": {e.tag: e.text or "" for e in settings.findall("environmentVariables/*")},
        "tags": _list(settings, "groups"),
        "excluded_tags": _list(settings, "excludedGroups"),
        "isolates_classes": _text(settings, "reuseForks") == "false",
    }


def _class_patterns(patterns: list[str]) -> list[str]:
    """Surefire takes a source file, a class file or a class, in any folder."""
    stems = (re.sub(r"\.(java|class|\*)$", "", p) for p in patterns if "#" not in p)
    return [s if s.startswith("%regex") else f"**/{s.replace('.', '/')}.class" for s in stems]


def _files(folder: str, includes: list[str], excludes: list[str]) -> dict[str, Any]:
    return {"folder": folder, "includes": includes, "excludes": excludes, "target": ""}


def _path(base: str, path: str) -> str:
    return os.path.normpath(Path(base, path))


def _text(element: Element, name: str) -> str:
    return (element.findtext(name) or "").strip()


def _texts(element: Element, path: str) -> list[str]:
    return [each.text.strip() for each in element.findall(path) if each.text]


def _list(element: Element, name: str) -> list[str]:
    """A list may be written as elements, or with commas."""
    texts = _texts(element, f"{name}/*") or [_text(element, name)]
    parts = (part for text in texts for part in ([text] if "%regex" in text else text.split(",")))
    return [part.strip() for part in parts if part.strip()]
