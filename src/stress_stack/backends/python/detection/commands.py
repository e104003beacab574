"""What one shell command installs, and how it runs the tests."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from posixpath import basename

from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import CommonFact
from stress_stack.backends.config_files import join, lookup, strings, table
from stress_stack.backends.python.detection.facts import Declarations, Purpose
from stress_stack.backends.python.detection.requirement_files import (
    read_requirement_file,
    read_target,
)
from stress_stack.backends.recipes import DEBIAN_PACKAGE

_PIP_VALUE_OPTIONS = frozenset(
    {"-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "-t"}
    | {"--target", "--no-binary", "--only-binary", "--upgrade-strategy", "--python", "-p", "-C"}
    | {"--config-settings", "--progress-bar", "--timeout", "--retries", "--cache-dir", "--prefix"}
    | {
        "--resolution",
        "--trusted-host",
        "--use-feature",
        "--use-deprecated",
        "--index",
        "--root",
    }
    | {"-r", "--requirement", "--group", "--extra", "--exists-action", "--prerelease", "--src"}
)
# The options of pytest that are taken over, since they choose or load tests. Others only report or
# reorder, or run doctests, which a solver could edit.
_SAFE_OPTIONS = frozenset(
    {"-m", "--ignore", "--ignore-glob", "--import-mode", "--asyncio-mode", "--ds", "--dc", "-p"}
)
_SAFE_FLAGS = ("--no-migrations", "--nomigrations")
_SAFE_VARIABLES = frozenset(
    {"DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "FLASK_APP", "MPLBACKEND"}
    | {"QT_QPA_PLATFORM", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"}
)
COMPUTED = re.compile(r"[${}`]")
# The name of an extra, a group or a tox environment that is not for an ordinary run of the tests.
UNUSUAL = re.compile(
    r"(?i)(main|master|dev|nightly|upstream)(?![a-z])|(?<![a-z])(head|tip|git|pre(release)?"
    r"|min(imal|imum|deps|versions?)?|lowest|old(est)?|legacy|docs?|documentation|lint\w*|mypy"
    r"|pyright|typing|type-?check\w*|types|flake|style|format|pypy|win(dows)?|macos|darwin|gpu"
    r"|cuda|bench\w*|release|integration|e2e|selenium)(?![a-z])"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*")
_NOT_FOR_TESTS = re.compile(r"doc|lint|typ|release|bench")
_WITHOUT_DEFAULT_GROUPS = frozenset(
    {"--no-dev", "--no-default-groups", "--only-group", "--only", "--prod", "--production"}
)


def read_test_options(declared: Declarations) -> None:
    """Only an option that every call of pytest has can be meant for the whole suite."""
    calls = [(_safe_options(words), origin) for words, origin in declared.test_commands]
    for options, origin in calls[:1]:
        for option in options:
            if all(option in others for others, _ in calls):
                declared.add(CommonFact.TEST_OPTION, option, origin)


def runs_tests(words: Sequence[str]) -> bool:
    if "install" in words or words[0] == "echo":
        return False
    return any(
        re.fullmatch(
            r"pytest|py\.test|unittest|nosetests|tests?|run_?tests(\.\w+)?", basename(word)
        )
        for word in words[words[0] == "test" :]
    )


def read_command(
    declared: Declarations, words: Sequence[str], purpose: Purpose, origin: str
) -> None:
    programs = [re.sub(r"[\d.]+$", "", basename(word)) for word in words]
    if "install" in words and {"pip", "apt", "apt-get"} & set(programs[: words.index("install")]):
        arguments = words[words.index("install") + 1 :]
        if "pip" in programs:
            read_install(declared, arguments, purpose, origin)
        elif purpose is Purpose.TESTS:
            for name in filter(DEBIAN_PACKAGE.fullmatch, arguments):
                if not re.match(r"python|pypy", name):
                    declared.add(CommonFact.SYSTEM_PACKAGE, name, origin)
    elif {"uv", "poetry", "pdm"} & set(programs):
        _read_selection(declared, words, purpose, origin)
        if _WITHOUT_DEFAULT_GROUPS.isdisjoint(_spaced(words)):
            declared.take_groups(_default_groups(declared, programs), purpose)
    if purpose is not Purpose.TESTS:
        return
    declared.job_commands.append((tuple(words), origin))
    for word in takewhile(_ASSIGNMENT.fullmatch, words[words[0] in ("export", "env") :]):
        read_variable(declared, *word.partition("=")[::2], origin)
    for name in ("pytest", "py.test"):
        if name in programs and runs_tests(words):
            at = len(programs) - programs[::-1].index(name)
            declared.test_commands.append((tuple(words[at:]), origin))


def read_variable(declared: Declarations, name: str, value: str, origin: str) -> None:
    """A variable that is set for the tests. Most are used only if the code needs them."""
    if value and value.isprintable() and not COMPUTED.search(value):
        declared.job_variables.setdefault(name, (value, origin))
        if name in _SAFE_VARIABLES and re.fullmatch(r"[\w.:-]+", value):
            declared.set_variable(name, value, origin)


def read_extras(declared: Declarations, words: Sequence[str], origin: str) -> None:
    """Take only the project's extras from a command that some builds run."""
    for previous, word in pairwise(["", *_spaced(words)]):
        own = re.fullmatch(r"\.\[(.*)\]", word)
        if own or previous in ("--extra", "--extras", "-E"):
            take_usual_extras(declared, re.findall(r"[\w.-]+", own[1] if own else word), origin)
    if "--all-extras" in words:
        take_usual_extras(declared, list(declared.extras), origin)


def take_usual_extras(declared: Declarations, names: Sequence[str], origin: str) -> None:
    known = (name for name in map(canonicalize_name, names) if name in declared.extras)
    declared.take_extras([n for n in known if not UNUSUAL.search(n)], Purpose.TESTS, origin)


def read_install(
    declared: Declarations, arguments: Sequence[str], purpose: Purpose, origin: str
) -> None:
    """Read the arguments of a `pip install`."""
    _read_selection(declared, arguments, purpose, origin)
    for previous, word in pairwise(["", *_spaced(arguments)]):
        if COMPUTED.search(word):
            continue
        if previous in ("-r", "--requirement"):
            # The command may be run at the top, or in the project's folder.
            path = declared.config.path(word) if declared.config.has(word) else join(word)
            read_requirement_file(declared, path, purpose)
        elif previous not in _PIP_VALUE_OPTIONS and re.match(r"\.|[A-Za-z][^*]*$", word):
            read_target(declared, word, purpose, origin)


def _safe_options(words: Sequence[str]) -> list[str]:
    return [
        f"{flag}={value}" if flag.startswith("--") else flag + value
        for flag, value in pairwise(_spaced(words))
        if flag in _SAFE_OPTIONS
        and not COMPUTED.search(value)
        and (flag != "-m" or value.startswith("not "))
    ] + [word for word in words if word in _SAFE_FLAGS]


def _read_selection(
    declared: Declarations, words: Sequence[str], purpose: Purpose, origin: str
) -> None:
    """Take the extras and the dependency groups that an installer's options name."""
    for flag, value in pairwise(_spaced(words)):
        names = [] if COMPUTED.search(value) else re.findall(r"[\w.-]+", value)
        if flag in ("--extra", "--extras", "-E"):
            declared.take_extras(names, purpose, origin)
        elif flag == "--with" and "uv" in words and not COMPUTED.search(value):
            read_target(declared, value, purpose, origin)
        elif flag == "--with-requirements":
            read_requirement_file(declared, declared.config.path(value), purpose)
        elif flag in ("--group", "--only-group", "-G", "--with", "--only"):
            declared.take_groups(names, purpose)
            if flag == "-G":  # PDM has one option for both.
                extras = declared.extras if value == ":all" else names
                declared.take_extras([n for n in extras if n in declared.extras], purpose, origin)
    if "--all-extras" in words:
        wanted = [name for name in declared.extras if not _NOT_FOR_TESTS.search(name)]
        declared.take_extras(wanted, purpose, origin)
    if "--all-groups" in words:
        declared.take_groups(
            [name for name in declared.groups if not UNUSUAL.search(name)], purpose
        )


def _default_groups(declared: Declarations, programs: Sequence[str]) -> list[str]:
    """The groups that the installer adds unasked."""
    tool, calls = table(declared.config.pyproject, "tool"), set(pairwise(programs))
    if calls & {("uv", "sync"), ("uv", "run")}:
        names = strings(tool, "uv", "default-groups") or ["dev"]
        names = list(declared.groups) if names == ["all"] else names
    elif calls & {("poetry", "install"), ("poetry", "sync"), ("pdm", "install"), ("pdm", "sync")}:
        names = [n for n in declared.groups if not lookup(tool, "poetry", "group", n, "optional")]
    else:
        return []
    return [name for name in names if name == "dev" or not UNUSUAL.search(name)]


def _spaced(words: Sequence[str]) -> list[str]:
    """The words, with each option split from its value."""
    spaced: list[str] = []
    for word in words:
        joined = re.fullmatch(r"(--[\w-]+)=(.*)", word) or re.fullmatch(r"(-[rcem])(.+)", word)
        spaced += joined.groups() if joined else [word]
    return spaced
