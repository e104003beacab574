"""What `npm test` would run, read from the scripts without running them."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from stress_stack.backends.javascript.runner.command import STARTERS

TEST_SCRIPTS = (
    *("test", "test:unit", "test-unit", "unit", "test:node", "tests", "tests-only", "spec"),
    *("test:run", "test:ci", "test:jest", "test:vitest", "jest", "vitest", "mocha"),
    *("coverage", "test:coverage", "test:cov"),
)
"""The first of these that starts a test framework gives the test command."""
IN_BROWSER = (
    *("karma", "ng", "playwright", "cypress", "wtr", "web-test-runner", "wdio", "testcafe"),
    "vitest --browser",
)
UNSUPPORTED = (
    *("ava", "tap", "tape", "uvu", "jasmine", "qunit", "lab", "vows", "nodeunit", "borp", "aegir"),
    *IN_BROWSER,
)

_FRAMEWORKS = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha"}
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "nr")
# They read variables from a file, so the tests must be started through them.
_LAUNCHERS = ("dotenv", "dotenvx", "env-cmd", "dotenv-flow")
_WRAPPERS = (
    *(*_MANAGERS, *_LAUNCHERS, "npx", "pnpx", "bunx", "cross-env", "env", "time"),
    *("nyc", "c8", "istanbul", "node", "tsx", "babel-node"),
)
_SEQUENCERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_ORCHESTRATORS = ("turbo", "lerna", "nx", "wsrun", "lage", "moon", "rush", "ultra")
_FOR_MEMBERS = re.compile(
    r"(-r|--recursive|recursive|-F|--filter|-ws?|(--)?workspaces?|--prefix|-C|--dir|--cwd)(=.*)?"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\w+|\{\w+(?::?[-=]([^}]*))?\})")
_RUN_WORDS = ("run", "run-script", "-s", "--silent")
_MOST_DEPTH = 8
# Options that only report, watch, stop early or spread the work. The test runner decides those.
_DROPPED = re.compile(
    r"--(no-)?(coverage.*|collect-?[cC]overage|watch.*|bail|colors?|verbose|silent|ci|ui|run"
    r"|typecheck.*|parallel|runInBand|forceExit|exit|passWithNoTests|detectOpenHandles|growl"
    r"|update.*|json|randomize|forbid-\w+|experimental-test-coverage|test-coverage.*|sequence\..*"
    r"|changed|onlyChanged|lastCommit|inspect.*|notify|logHeapUsage)"
)
_DROPPED_WITH_VALUE = re.compile(
    r"--(reporters?|reporter-options?|outputFile.*|max-?[wW]orkers|minWorkers|jobs|retries|retry"
    r"|shard|coverage(Directory|Reporters|Provider)|collectCoverageFrom|test-concurrency"
    r"|test-reporter(-destination)?|test-timeout|test-shard|changedSince"
    r"|coverage\.(provider|reporter|include|exclude|reportsDirectory|thresholds\.\w+))"
)
# For each framework, the short forms of those options: without a value, and with one.
_SHORT = {
    "mocha": (("-w", "-b", "-c", "-C", "-p"), ("-R", "-O", "-j")),
    "jest": (("-i", "-b", "-u"), ("-w",)),
    "vitest": (("-w", "-u", "run", "watch", "dev"), ()),
    "node": ((), ()),
}


@dataclass(frozen=True)
class FrameworkCall:
    """One command that starts a test framework. As text, it is a line of TEST_COMMAND."""

    program: str
    arguments: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    launcher: tuple[str, ...] = ()
    folder: str = ""

    @property
    def framework(self) -> str:
        return STARTERS[self.program][1] if self.program in STARTERS else self.program

    def __str__(self) -> str:
        pairs = (assignment.partition("=") for assignment in self.assignments)
        prefix = f"cd {shlex.quote(self.folder)} && " if self.folder else ""
        prefix += "".join(f"{name}={shlex.quote(value)} " for name, _, value in pairs)
        launcher = (*self.launcher, "--") if self.launcher else ()
        return prefix + shlex.join((*launcher, self.program, *self.arguments))


def commands_of(scripts: Mapping[str, str], name: str, depth: int = 0) -> Iterator[list[str]]:
    """The simple commands of a script. A call of another script is replaced by its commands.

    One that follows `cd FOLDER` starts with those two words.
    """
    if depth > _MOST_DEPTH or name not in scripts:
        return
    for part in (f"pre{name}", name):
        moved: list[str] = []
        exported: list[str] = []
        for words in _split(scripts.get(part, "")):
            assignments = [word for word in words if _ASSIGNMENT.fullmatch(word)]
            if words[0] == "cd" and len(words) == 2:
                folder = posixpath.normpath(posixpath.join(*moved[1:], words[1]))
                moved = ["cd", folder] if folder != "." else []
            elif words[0] in ("export", "set"):
                exported += assignments
            elif moved or (started := _scripts_started(words, scripts)) in ([], [name]):
                yield [*moved, *exported, *words]
            else:
                before, after = _around_script(words)
                for other in started:
                    for inner in commands_of(scripts, other, depth + 1):
                        at = 2 if inner[0] == "cd" else 0
                        yield [*inner[:at], *exported, *assignments, *before, *inner[at:], *after]


def calls_of(commands: Iterable[list[str]]) -> Iterator[FrameworkCall]:
    """The calls of supported test frameworks among these commands."""
    for words in commands:
        folder, rest = (words[1], words[2:]) if words[0] == "cd" else ("", words)
        if not is_for_members(rest) and not unsupported_in(rest) and (call := _call_in(rest)):
            yield replace(call, folder=folder)


def is_for_members(words: list[str]) -> bool:
    """Whether the command runs something in other packages."""
    if words[0] == "cd":
        return any(word in _MANAGERS for word in words[2:])
    own = words[: words.index("--")] if "--" in words else words
    names = _programs(own)
    if any(name in _ORCHESTRATORS for name in names):
        return True
    end = next((index for index, name in enumerate(names) if name in _FRAMEWORKS), len(names))
    return any(name in _MANAGERS for name in names) and any(
        _FOR_MEMBERS.fullmatch(word) for word in _without_assignments(own)[:end]
    )


def unsupported_in(words: list[str]) -> str | None:
    """The name of the unsupported test framework that this command starts, if it starts one."""
    names = _programs(words[2:] if words[:1] == ["cd"] else words)
    if names[:1] in (["bun"], ["deno"]) and names[1:2] == ["test"]:
        return " ".join(names[:2])
    if "vitest" in names and any(re.match(r"--browser(?!.*=false)", word) for word in words):
        return "vitest --browser"
    supported = (*_FRAMEWORKS, "--test")
    end = next((index for index, name in enumerate(names) if name in supported), len(names))
    is_other_job = not {"install", "build", "lint"}.isdisjoint(words)
    return None if is_other_job else next((n for n in names[:end] if n in UNSUPPORTED), None)


def _call_in(words: list[str]) -> FrameworkCall | None:
    rest = _without_assignments(words)
    for index, name in enumerate(_programs(words)):
        before, after = words[: words.index(rest[index])], words[words.index(rest[index]) + 1 :]
        assignments = [_unset(word) for word in before if _ASSIGNMENT.fullmatch(word)]
        launcher = _launcher(_without_assignments(before))
        if name in ("node", "tsx") and "--test" in after:
            loader = ("--import", "tsx") if name == "tsx" else ()
            arguments = (*loader, *_kept("node", after))
            return FrameworkCall("node", arguments, tuple(assignments), launcher)
        is_starter = name in STARTERS and (STARTERS[name][1] == "mocha" or "test" in after)
        if is_starter or (name in _FRAMEWORKS and after[:1] not in (["bench"], ["typecheck"])):
            call = FrameworkCall(name if is_starter else _FRAMEWORKS[name])
            flags = before[before.index("node") + 1 :] if "node" in before else []
            if any(flag.startswith("--env-file") for flag in flags):
                launcher = ("node", *flags)
            elif flags and flags[0].startswith("-"):
                assignments.append(f"NODE_OPTIONS={' '.join(flags)}")
            return FrameworkCall(
                call.program, _kept(call.framework, after), tuple(assignments), launcher
            )
    return None


def _unset(assignment: str) -> str:
    """As a shell expands it where no variable is set, as in `A="$A --more"` or `A=${A:-1}`."""
    name, _, value = assignment.partition("=")
    return f"{name}={_VARIABLE.sub(lambda found: found[1] or '', value).strip()}"


def _launcher(before: list[str]) -> tuple[str, ...]:
    start = next((index for index, word in enumerate(before) if word in _LAUNCHERS), len(before))
    ends = (i for i in range(start + 1, len(before)) if before[i] in ("--", *_WRAPPERS))
    return tuple(before[start : next(ends, len(before))])


def _around_script(words: list[str]) -> tuple[list[str], list[str]]:
    """The launcher through which a command starts another script, and the arguments it adds."""
    rest = _without_assignments(words)
    manager = next((index for index, word in enumerate(rest) if word in _MANAGERS), 0)
    launcher, call = _launcher(rest[:manager]), rest[manager:]
    before = [*launcher, "--"] if launcher else []
    if "--" in call:
        return before, call[call.index("--") + 1 :]
    named = [word for word in call[1:] if word not in _RUN_WORDS]
    return before, named[1:] if call[0] in ("pnpm", "yarn", "bun") else []


def _programs(words: list[str]) -> list[str]:
    """The first word as a program's name, and after a wrapper all the others too."""
    names = [_program(word) for word in _without_assignments(words)]
    return names if names[:1] and names[0] in _WRAPPERS else names[:1]


def _without_assignments(words: list[str]) -> list[str]:
    return [word for word in words if not _ASSIGNMENT.fullmatch(word)]


def _split(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    is_redirected = False
    for token in tokens:
        if token and set(token) <= set("<>&") and set(token) != {"&"}:
            is_redirected = True
            words = words[:-1] if words[-1:] in (["1"], ["2"]) else words
        elif token and set(token) <= set("();|&"):
            if words:
                yield words
            words, is_redirected = [], False
        elif not is_redirected:
            words.append(token)


def _scripts_started(words: list[str], scripts: Mapping[str, str]) -> list[str]:
    rest = _without_assignments(words)
    if rest[:1] and rest[0] in _SEQUENCERS:
        own = rest[1 : rest.index("--")] if "--" in rest else rest[1:]
        patterns = [re.sub(r"^(npm|pnpm|yarn)(:| run | )", "", word) for word in own]
        return [name for pattern in patterns for name in scripts if fnmatchcase(name, pattern)]
    manager = next((n for n, word in enumerate(rest) if word in (*_MANAGERS, "--run")), None)
    if manager is None or rest[0] not in _WRAPPERS or rest[manager:][:2] == ["bun", "test"]:
        return []
    named = [word for word in rest[manager + 1 :] if word not in _RUN_WORDS]
    return [name for name in named[:1] if name in scripts and not is_for_members(words)]


def _program(word: str) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(word))


def _kept(framework: str, arguments: list[str]) -> tuple[str, ...]:
    plain, valued = _SHORT[framework]
    kept = []
    words = iter(arguments)
    is_dropped = False
    for word in words:
        # `--bail` may or may not have a number after it.
        is_count, is_dropped = is_dropped and word.isdigit(), False
        name, has_value, _ = word.partition("=")
        if name in valued or _DROPPED_WITH_VALUE.fullmatch(name):
            if not has_value:
                next(words, None)
        elif name in plain or _DROPPED.fullmatch(name):
            is_dropped = True
        elif not is_count and word not in ("--", "true", "false") and not word.startswith("$"):
            kept.append(word)
    return tuple(kept)
