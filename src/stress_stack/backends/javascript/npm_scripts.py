"""What `npm test` would run, read from the scripts without running them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

UNSUPPORTED = (
    *("ava", "tap", "tape", "uvu", "jasmine", "karma", "qunit", "lab", "vows", "nodeunit"),
    *("react-scripts", "ng", "playwright", "cypress", "wtr", "web-test-runner", "borp", "aegir"),
)

_FRAMEWORKS = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha"}
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "nr")
_WRAPPERS = (
    *(*_MANAGERS, "npx", "pnpx", "bunx", "cross-env", "env", "dotenv", "time"),
    *("nyc", "c8", "istanbul", "node", "tsx", "babel-node"),
)
_SEQUENCERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_COMPILERS = ("tsc", "babel", "swc", "esbuild", "rollup", "tsup", "tsdown", "unbuild", "tshy")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_MOST_DEPTH = 8
# Options that only report, watch, stop early or spread the work. The test runner decides those.
_DROPPED = re.compile(
    r"--(no-)?(coverage.*|collect-?[cC]overage|watch.*|bail|colors?|verbose|silent|ci|ui|run"
    r"|typecheck.*|parallel|runInBand|forceExit|exit|passWithNoTests|detectOpenHandles|growl"
    r"|update.*|json|randomize|forbid-\w+|experimental-test-coverage|test-coverage.*|sequence\..*)"
)
_DROPPED_WITH_VALUE = re.compile(
    r"--(reporters?|reporter-options?|outputFile.*|max-?[wW]orkers|minWorkers|jobs|retries|retry"
    r"|shard|coverage(Directory|Reporters|Provider)|collectCoverageFrom|test-concurrency"
    r"|test-reporter(-destination)?|test-timeout)"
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
    """One command that starts a test framework."""

    framework: str
    arguments: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()

    def __str__(self) -> str:
        pairs = (assignment.partition("=") for assignment in self.assignments)
        prefix = "".join(f"{name}={shlex.quote(value)} " for name, _, value in pairs)
        return prefix + shlex.join((self.framework, *self.arguments))


def commands_of(scripts: Mapping[str, str], name: str, depth: int = 0) -> Iterator[list[str]]:
    """The simple commands of a script. A call of another script is replaced by its commands."""
    if depth > _MOST_DEPTH or name not in scripts:
        return
    for words in (w for part in (f"pre{name}", name) for w in _split(scripts.get(part, ""))):
        assignments = [word for word in words if _ASSIGNMENT.fullmatch(word)]
        started = _scripts_started(words, scripts)
        if not started or started == [name]:
            yield words
            continue
        more = words[words.index("--") + 1 :] if "--" in words else []
        for other in started:
            for inner in commands_of(scripts, other, depth + 1):
                yield [*assignments, *inner, *more]


def call_in(words: list[str]) -> FrameworkCall | None:
    """The call of a supported test framework in this command, if it has one."""
    rest = [word for word in words if not _ASSIGNMENT.fullmatch(word)]
    names = [_program(word) for word in rest]
    reach = len(rest) if names[:1] and names[0] in _WRAPPERS else 1
    for index, name in enumerate(names[:reach]):
        before, after = words[: words.index(rest[index])], words[words.index(rest[index]) + 1 :]
        assignments = [word for word in before if _ASSIGNMENT.fullmatch(word)]
        if name in _FRAMEWORKS:
            flags = before[before.index("node") :] if "node" in before else []
            if options := [flag for flag in flags if flag.startswith("--")]:
                assignments.append(f"NODE_OPTIONS={' '.join(options)}")
            return FrameworkCall(
                _FRAMEWORKS[name], _kept(_FRAMEWORKS[name], after), tuple(assignments)
            )
        if name in ("node", "tsx") and "--test" in after:
            loader = ("--import", "tsx") if name == "tsx" else ()
            return FrameworkCall("node", (*loader, *_kept("node", after)), tuple(assignments))
    return None


def unsupported_in(words: list[str]) -> str | None:
    """The name of the unsupported test framework that this command starts, if it starts one."""
    names = [_program(word) for word in words if not _ASSIGNMENT.fullmatch(word)]
    if names[:2] in (["bun", "test"], ["deno", "test"]):
        return " ".join(names[:2])
    reach = len(names) if names[:1] and names[0] in _WRAPPERS else 1
    return next((name for name in names[:reach] if name in UNSUPPORTED), None)


def compilation_in(words: list[str]) -> str | None:
    """The command, if it writes compiled files."""
    rest = [word for word in words if word not in ("npx", "cross-env")]
    program = next((_program(word) for word in rest if not _ASSIGNMENT.fullmatch(word)), "")
    if program not in _COMPILERS or "--noEmit" in words:
        return None
    return shlex.join(["env", *rest] if _ASSIGNMENT.fullmatch(rest[0]) else rest)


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
    own = words[: words.index("--")] if "--" in words else words
    rest = [word for word in own if not _ASSIGNMENT.fullmatch(word)]
    if rest[:1] and rest[0] in _SEQUENCERS:
        patterns = [re.sub(r"^(npm|pnpm|yarn):", "", word) for word in rest[1:]]
        return [name for pattern in patterns for name in scripts if fnmatchcase(name, pattern)]
    manager = next((n for n, word in enumerate(rest) if word in (*_MANAGERS, "--run")), None)
    if manager is None or rest[0] not in _WRAPPERS or rest[manager:][:2] == ["bun", "test"]:
        return []
    named = [w for w in rest[manager + 1 :] if w not in ("run", "run-script", "-s", "--silent")]
    return [name for name in named[:1] if name in scripts]


def _program(word: str) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(word))


def _kept(framework: str, arguments: list[str]) -> tuple[str, ...]:
    plain, valued = _SHORT[framework]
    kept = []
    words = iter(arguments)
    for word in words:
        name, has_value, _ = word.partition("=")
        if name in valued or _DROPPED_WITH_VALUE.fullmatch(name):
            if not has_value:
                next(words, None)
        elif name in plain or _DROPPED.fullmatch(name):
            continue
        elif word not in ("--", "true", "false") and not word.startswith("$"):
            kept.append(word)
    return tuple(kept)
