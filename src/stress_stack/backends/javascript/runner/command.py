"""From the project's test command to the one that is run, with our hooks in it."""

from __future__ import annotations

import glob
import json
import re
import shlex
from pathlib import Path
from typing import Iterator, NamedTuple

from .packages import files_in

COMMAND = "TEST_COMMAND"
BUILD = "TEST_BUILD"
_FRAMEWORKS = ("vitest", "jest", "mocha", "node")
STARTERS = {
    "react-scripts": ("react-scripts", "jest"),
    "react-app-rewired": ("react-app-rewired", "jest"),
    "craco": ("@craco/craco", "jest"),
    "tsdx": ("tsdx", "jest"),
    "dts": ("dts-cli", "jest"),
    "ts-mocha": ("ts-mocha", "mocha"),
}
"""Programs that pass their arguments on to a test framework: their package, and the framework."""

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_NODE_VALUED = ("--import", "--require", "-r", "--loader", "--experimental-loader", "-C")
_NODE_VALUED_TOO = ("--conditions", "--env-file", "--test-name-pattern", "--test-skip-pattern")
_NODE_TEST = re.compile(r"(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?[jt]s$")
# With the first release that has each. Before 6, mocha refuses an option that it does not know.
_MOCHA_OPTIONS = {"--full-trace": 3, "--exit": 4, "--no-bail": 6, "--no-parallel": 6}
_TAKES_PATTERN = re.compile(r"(?i)-[^=]*(ignore|exclude|pattern|match|regex)[^=]*$")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


class UnrunnableError(Exception):
    """The test framework can't be started."""


class TestCommand(NamedTuple):
    """One line of TEST_COMMAND: `[cd FOLDER &&] [NAME=value ...] [LAUNCHER ... --] PROGRAM ...`."""

    folder: str
    variables: dict[str, str]
    launcher: list[str]
    program: str
    arguments: list[str]

    @property
    def framework(self) -> str:
        return STARTERS[self.program][1] if self.program in STARTERS else self.program

    def argv(self, arguments: list[str]) -> list[str]:
        """The command line that gives Node these arguments."""
        if self.launcher[:1] == ["node"]:
            return [*self.launcher[:-1], *arguments]
        return [*self.launcher, "node", *arguments]


def read_commands(text: str, options: list[str]) -> list[TestCommand]:
    commands = [_read_line(line, options) for line in text.splitlines() if line.strip()]
    if not commands:
        raise UnrunnableError(
            "no script starts vitest, jest, mocha or `node --test`. If one of those can run the "
            f"tests, give its command as {COMMAND} in stages.container.variables; "
            "for any other framework, set stages.container.command"
        )
    return commands


def _read_line(line: str, options: list[str]) -> TestCommand:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UnrunnableError(f"{COMMAND} is not a shell command: {error}") from error
    folder, variables, launcher = "", {}, []
    if words[:1] == ["cd"] and words[2:3] == ["&&"]:
        folder, words = words[1], words[3:]
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        variables[assignment[1]] = assignment[2]
        del words[0]
    programs = (*_FRAMEWORKS, *STARTERS)
    if "--" in words[:-1] and words[words.index("--") + 1] in programs:
        launcher, words = words[: words.index("--") + 1], words[words.index("--") + 1 :]
    if not words or words[0] not in programs:
        raise UnrunnableError(
            f"{COMMAND} has {line!r}, which must start vitest, jest, mocha or node --test"
        )
    return TestCommand(folder, variables, launcher, words[0], [*words[1:], *options])


def programs_of(command: TestCommand, folder: Path) -> tuple[Path, Path]:
    """The script to start, and the test framework's own."""
    if command.program not in STARTERS:
        return (_program(command.program, command.program, folder),) * 2
    starter = _program(STARTERS[command.program][0], command.program, folder)
    return starter, _program(command.framework, command.framework, starter, folder)


def _program(package: str, name: str, *starts: Path) -> Path:
    for place in (place for start in starts for place in (start, *start.parents)):
        manifest = place / "node_modules" / package / "package.json"
        if manifest.is_file():
            programs = json.loads(manifest.read_bytes())["bin"]
            script = programs if isinstance(programs, str) else programs[name]
            return (manifest.parent / script).resolve()
    raise UnrunnableError(f"Cannot find module '{package}'")


def _major_of(program: Path) -> int:
    manifest = next(
        up / "package.json" for up in program.parents if (up / "package.json").is_file()
    )
    return int(json.loads(manifest.read_bytes())["version"].partition(".")[0])


def named_places(command: TestCommand, folder: Path) -> list[Path]:
    """The files and folders that the command may take its tests from."""
    pairs = zip(["", *command.arguments], command.arguments)
    words = (word for flag, word in pairs if not _TAKES_PATTERN.match(flag))
    return [folder / word for word in words if word and not word.startswith("-")]


def hooked(command: TestCommand, folder: Path, hooks: Path, asked: list[Path]) -> list[str]:
    """The arguments for vitest, jest or mocha. jest takes a repeated option as a list.

    The hooks run only the files that are `asked` for. vitest is told of them too, or it would run
    the global set-up of every project.
    """
    theirs = command.arguments
    if command.framework == "mocha":
        ours = ["--reporter", f"{hooks}/mocha_reporter.cjs"]
        major = _major_of(programs_of(command, folder)[1])
        ours += [option for option, since in _MOCHA_OPTIONS.items() if major >= since]
        return ["--require", f"{hooks}/mocha_hook.cjs", *theirs, *ours]
    theirs = [
        found
        for flag, word in zip(["", *theirs], theirs)
        for found in (not _TAKES_PATTERN.match(flag) and _expanded(word, folder)) or [word]
    ]
    if command.framework == "vitest":
        theirs = theirs[1:] if theirs[:1] == ["run"] else theirs
        ours = [f"--reporter={hooks}/vitest_reporter.mjs", "--coverage.enabled=false"]
        return ["run", *map(str, asked), *theirs, *ours, "--passWithNoTests"]
    ours = [f"--runner={hooks}/jest_runner.cjs", f"--reporters={hooks}/jest_reporter.cjs"]
    ours += ["--runInBand", "--ci", "--coverage=false", "--watchman=false", "--watchAll=false"]
    return [*theirs, *ours, "--bail=0", "--forceExit", "--passWithNoTests"]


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


def scripts_in(folder: Path) -> Iterator[Path]:
    for path in files_in(folder):
        is_hidden = "/." in str(path)[len(str(folder)) :] or path.is_symlink()
        if _SCRIPT.search(path.name) and not path.name.endswith(".d.ts") and not is_hidden:
            yield path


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
