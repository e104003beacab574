"""From the project's test command to the one that is run, with our hooks in it."""

from __future__ import annotations

import glob
import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

COMMAND = "TEST_COMMAND"
BUILD = "TEST_BUILD"
_FRAMEWORKS = ("vitest", "jest", "mocha", "node")

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_NODE_VALUED = ("--import", "--require", "-r", "--loader", "--experimental-loader", "-C")
_NODE_VALUED_TOO = ("--conditions", "--env-file", "--test-name-pattern", "--test-skip-pattern")
_NODE_TEST = re.compile(r"(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?[jt]s$")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


class UnrunnableError(Exception):
    """The test framework can't be started."""


class TestCommand(NamedTuple):
    framework: str
    arguments: list[str]
    variables: dict[str, str]


def read_command(text: str, options: list[str]) -> TestCommand:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UnrunnableError(f"{COMMAND} is not a shell command: {error}") from error
    variables = {}
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        variables[assignment[1]] = assignment[2]
        del words[0]
    if not words or words[0] not in _FRAMEWORKS:
        raise UnrunnableError(
            f"{COMMAND} is {text!r}, and must start with vitest, jest, mocha or node --test"
        )
    return TestCommand(words[0], [*words[1:], *options], variables)


def program_of(framework: str, folder: Path) -> Path:
    for place in (folder, *folder.parents):
        package = place / "node_modules" / framework
        if (package / "package.json").is_file():
            programs = json.loads((package / "package.json").read_bytes())["bin"]
            return (
                package / (programs if isinstance(programs, str) else programs[framework])
            ).resolve()
    raise UnrunnableError(f"Cannot find module '{framework}'")


def hooked(command: TestCommand, folder: Path, hooks: Path) -> list[str]:
    """The arguments for vitest, jest or mocha. jest takes a repeated option as a list."""
    theirs = command.arguments
    if command.framework == "mocha":
        ours = [
            "--reporter",
            f"{hooks}/mocha_reporter.cjs",
            "--exit",
            "--full-trace",
            "--no-bail",
            "--no-parallel",
        ]
        return ["--require", f"{hooks}/mocha_hook.cjs", *theirs, *ours]
    theirs = [found for word in theirs for found in _expanded(word, folder) or [word]]
    if command.framework == "vitest":
        theirs = theirs[1:] if theirs[:1] == ["run"] else theirs
        ours = [f"--reporter={hooks}/vitest_reporter.mjs", "--coverage.enabled=false"]
        return ["run", *theirs, *ours, "--passWithNoTests"]
    ours = [f"--runner={hooks}/jest_runner.cjs", f"--reporters={hooks}/jest_reporter.cjs"]
    ours += ["--runInBand", "--ci", "--coverage=false", "--watchman=false", "--bail=0"]
    return [*theirs, *ours, "--forceExit", "--passWithNoTests"]


def node_parts(command: TestCommand, folder: Path) -> tuple[list[str], list[Path]]:
    """Node's own options, and the files that `node --test` would run."""
    options: list[str] = []
    places = []
    words = iter(command.arguments)
    for word in words:
        if word in (*_NODE_VALUED, *_NODE_VALUED_TOO):
            options += [word, next(words, "")]
        elif not word.startswith("-"):
            places += _expanded(word, folder) or [word]
        elif word != "--test":
            options.append(word)
    files = set()
    for place in [folder / place for place in places] or [folder]:
        if place.is_file():
            files.add(place)
        for path in scripts_in(place):
            if _NODE_TEST.search(path.relative_to(folder).as_posix()):
                files.add(path)
    return options, sorted(files)


def scripts_in(folder: Path) -> list[Path]:
    found = []
    for child in sorted(folder.iterdir()) if folder.is_dir() else ():
        if child.name == "node_modules" or child.name.startswith(".") or child.is_symlink():
            continue
        if child.is_dir():
            found += scripts_in(child)
        elif _SCRIPT.search(child.name) and not child.name.endswith(".d.ts"):
            found.append(child)
    return found


def _expanded(word: str, folder: Path) -> list[str]:
    if word.startswith("-") or not re.search(r"[*{]", word):
        return []
    if choice := re.search(r"\{([^{}]*)\}", word):
        before, after = word[: choice.start()], word[choice.end() :]
        words = [before + option + after for option in choice[1].split(",")]
        return [found for each in words for found in _matches(each, folder)]
    return _matches(word, folder)


def _matches(pattern: str, folder: Path) -> list[str]:
    if "{" in pattern:
        return _expanded(pattern, folder)
    found = glob.glob(f"{glob.escape(str(folder))}/{pattern}", recursive=True)  # noqa: PTH207
    paths = (path[len(str(folder)) + 1 :] for path in sorted(found))
    return [path for path in paths if "node_modules" not in path.split("/")]
