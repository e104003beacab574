"""What tox, nox and the CI jobs install, and how they run the tests."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise
from posixpath import basename

from stress_stack.backends.build_tool import CommonFact
from stress_stack.backends.ci import CiJob, ci_jobs, split_commands
from stress_stack.backends.config_files import ConfigFiles, Table, items, string, strings, table
from stress_stack.backends.python.detection.facts import Declarations, Purpose
from stress_stack.backends.python.detection.requirement_files import (
    read_lines,
    read_requirement_file,
    read_target,
    requirement_lines,
)
from stress_stack.backends.python.project_files import (
    called_name,
    constants,
    evaluate,
    parse_quietly,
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
_SAFE_OPTIONS = ("-m", "--ignore", "--ignore-glob", "--import-mode", "--asyncio-mode", "--ds")
_SAFE_VARIABLES = frozenset(
    {"DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "FLASK_APP", "MPLBACKEND"}
    | {"QT_QPA_PLATFORM", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"}
)
_COMPUTED = re.compile(r"[${}`]")
_TOX_CONDITION = re.compile(r"([\w{},!.\s-]+):\s+(.*)")
_TOX_ROOT = re.compile(r"\{(toxinidir|tox_root)\}(/|\{/\})?")


def read_tox(declared: Declarations) -> None:
    """Read tox's environments, in any of its four formats."""
    config = declared.config
    for name, document in (
        ("tox.ini", config.ini("tox.ini")),
        ("setup.cfg", config.setup_cfg),
    ):
        for section in document:
            if section == "testenv" or section.startswith("testenv:"):
                purpose = Purpose.of_group(section.partition(":")[2] or "test")
                _read_tox_environment(declared, document, table(document, section), purpose, name)
    for name, document in (
        ("tox.toml", config.toml("tox.toml")),
        ("pyproject.toml", table(config.pyproject, "tool", "tox")),
    ):
        legacy = config.embedded_ini(name, string(document, "legacy_tox_ini"))
        base = table(document, "env_run_base") or table(legacy, "testenv")
        _read_tox_environment(declared, legacy, base, Purpose.TESTS, name)
        for label, environment in table(document, "env").items():
            _read_tox_environment(declared, {}, table(environment), Purpose.of_group(label), name)


def read_nox(declared: Declarations) -> None:
    """Read a noxfile's sessions, as far as their arguments are literal."""
    origin = declared.config.path("noxfile.py")
    for name, session in declared.config.parse("noxfile.py", _nox_sessions).items():
        purpose = (
            Purpose.TESTS
            if re.fullmatch(r"(run_|py)?tests?|unit(_?tests?)?", name)
            else Purpose.OTHER
        )
        for call, arguments in table(session).items():
            if call.startswith("install"):
                _read_install(declared, strings(arguments), purpose, origin)
            elif words := strings(arguments):
                _read_command(declared, words, purpose, origin)


def read_ci(declared: Declarations) -> None:
    top = ConfigFiles(declared.config.files, "")
    for job in ci_jobs(top):
        _read_job(declared, job)
    declared.config.malformed |= top.malformed


def read_test_options(declared: Declarations) -> None:
    """Only an option that every call of pytest has can be meant for the whole suite."""
    calls = [(_safe_options(words), origin) for words, origin in declared.test_commands]
    for options, origin in calls[:1]:
        for option in options:
            if all(option in others for others, _ in calls):
                declared.add(CommonFact.TEST_OPTION, option, origin)


def _runs_tests(words: Sequence[str]) -> bool:
    if "install" in words or words[0] == "echo":
        return False
    return any(
        re.fullmatch(
            r"pytest|py\.test|unittest|nosetests|tests?|run_?tests(\.\w+)?", basename(word)
        )
        for word in words[words[0] == "test" :]
    )


def _read_command(
    declared: Declarations, words: Sequence[str], purpose: Purpose, origin: str
) -> None:
    programs = [re.sub(r"[\d.]+$", "", basename(word)) for word in words]
    if "install" in words and {"pip", "apt", "apt-get"} & set(programs[: words.index("install")]):
        arguments = words[words.index("install") + 1 :]
        if "pip" in programs:
            _read_install(declared, arguments, purpose, origin)
        elif purpose is Purpose.TESTS:
            for name in filter(DEBIAN_PACKAGE.fullmatch, arguments):
                if not re.match(r"python|pypy", name):
                    declared.add(CommonFact.SYSTEM_PACKAGE, name, origin)
    elif {"uv", "poetry", "pdm"} & set(programs):
        _read_selection(declared, words, purpose, origin)
    for name in ("pytest", "py.test"):
        if name in programs and purpose is Purpose.TESTS and _runs_tests(words):
            at = len(programs) - programs[::-1].index(name)
            declared.test_commands.append((tuple(words[at:]), origin))
            for word in words[:at]:
                _read_variable(declared, *word.partition("=")[::2], origin)


def _read_install(
    declared: Declarations, arguments: Sequence[str], purpose: Purpose, origin: str
) -> None:
    """Read the arguments of a `pip install`."""
    _read_selection(declared, arguments, purpose, origin)
    for previous, word in pairwise(["", *_spaced(arguments)]):
        if _COMPUTED.search(word):
            continue
        if previous in ("-r", "--requirement"):
            read_requirement_file(declared, declared.config.path(word), purpose)
        elif previous not in _PIP_VALUE_OPTIONS and re.match(r"\.|[A-Za-z][^*]*$", word):
            read_target(declared, word, purpose, origin)


def _read_variable(declared: Declarations, name: str, value: str, origin: str) -> None:
    known = (fact.value for fact in declared.facts if fact.name == CommonFact.TEST_VARIABLE)
    is_new = not any(setting.startswith(f"{name}=") for setting in known)
    if name in _SAFE_VARIABLES and is_new and re.fullmatch(r"[\w.:-]+", value):
        declared.add(CommonFact.TEST_VARIABLE, f"{name}={value}", origin)


def _safe_options(words: Sequence[str]) -> list[str]:
    return [
        f"{flag}={value}" if flag.startswith("--") else flag + value
        for flag, value in pairwise(_spaced(words))
        if flag in _SAFE_OPTIONS
        and not _COMPUTED.search(value)
        and (flag != "-m" or value.startswith("not "))
    ]


def _read_selection(
    declared: Declarations, words: Sequence[str], purpose: Purpose, origin: str
) -> None:
    """Take the extras and the dependency groups that an installer's options name."""
    for flag, value in pairwise(_spaced(words)):
        names = [] if _COMPUTED.search(value) else re.findall(r"[\w.-]+", value)
        if flag in ("--extra", "--extras", "-E"):
            declared.take_extras(names, purpose, origin)
        elif flag in ("--group", "--only-group", "-G", "--with"):
            declared.take_groups(names, purpose)
    if "--all-extras" in words:
        wanted = [name for name in declared.extras if not re.search(r"doc|lint|typ", name)]
        declared.take_extras(wanted, purpose, origin)


def _spaced(words: Sequence[str]) -> list[str]:
    """The words, with each option split from its value."""
    spaced: list[str] = []
    for word in words:
        joined = re.fullmatch(r"(--[\w-]+)=(.*)", word) or re.fullmatch(r"(-[rcem])(.+)", word)
        spaced += joined.groups() if joined else [word]
    return spaced


def _read_tox_environment(
    declared: Declarations, document: Table, environment: Table, purpose: Purpose, name: str
) -> None:
    origin = declared.config.path(name)

    def plain(key: str) -> list[str]:
        return [
            line
            for line in _tox_lines(document, environment, key)
            if not _TOX_CONDITION.match(line)
        ]

    for line in _tox_lines(document, environment, "deps"):
        conditional = _TOX_CONDITION.fullmatch(line)
        text = conditional[2] if conditional else line
        if "{" in text:
            continue
        if not conditional:
            read_lines(declared, [text], purpose, origin)
        elif (marker := _python_marker(conditional[1])) and re.fullmatch(r"\w[^;@/]*", text):
            read_lines(declared, [f"{text}; {marker}"], purpose, origin)
        else:
            read_lines(declared, [text], Purpose.OTHER, origin)
    declared.take_extras(re.findall(r"[\w.-]+", " ".join(plain("extras"))), purpose, origin)
    declared.take_groups(re.findall(r"[\w.-]+", " ".join(plain("dependency_groups"))), purpose)
    commands = [strings(command) for command in items(environment, "commands")]
    for words in filter(None, commands or split_commands("\n".join(plain("commands")))):
        _read_command(declared, words, purpose, origin)
    if purpose is Purpose.TESTS:
        settings = [line.partition("=")[::2] for line in plain("setenv") + plain("set_env")]
        settings += [(key, string(value)) for key, value in table(environment, "set_env").items()]
        for variable, value in settings:
            _read_variable(declared, variable.strip(), value.strip(), origin)


def _tox_lines(document: Table, environment: Table, key: str) -> list[str]:
    lines = []
    for line in strings(environment, key):
        reference = re.fullmatch(r"\{\[(.+)\](\w+)\}", line)
        lines += strings(document, *reference.groups()) if reference else [line]
    return requirement_lines(_TOX_ROOT.sub("./", "\n".join(lines)))


def _python_marker(condition: str) -> str:
    """The marker for a condition such as `py{311,312}`; empty if it has other factors."""
    if not re.fullmatch(r"(pypy|py|[\d{},.t\s]|(?<=\d)-(?=\d))+", condition):
        return ""
    minors: list[int] = []
    for first, last in re.findall(r"(?<![\d.])3\.?(\d\d?)(?:-3\.?(\d\d?))?", condition):
        minors += range(int(first), int(last or first) + 1)
    return " or ".join(f'python_version == "3.{minor}"' for minor in dict.fromkeys(minors))


def _nox_sessions(source: str) -> Table:
    """For each function, the arguments of its calls of `install` and `run`."""
    module = parse_quietly(source)
    names = constants(module)
    sessions = {}
    for function in module.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        calls = {}
        for at, node in enumerate(ast.walk(function)):
            if isinstance(node, ast.Call) and called_name(node) in (
                "install",
                "run",
                "run_install",
            ):
                words: list[object] = []
                for argument in node.args:
                    inner = argument.value if isinstance(argument, ast.Starred) else argument
                    value = evaluate(inner, names)
                    words += value if isinstance(value, list) else [value or "$COMPUTED"]
                calls[f"{called_name(node)} {at}"] = words
        sessions[function.name] = calls
    return sessions


def _read_job(declared: Declarations, job: CiJob) -> None:
    is_main = not job.is_side_job and any(
        _runs_tests(words) or {"tox", "nox"} & set(words)
        for words in job.commands + job.conditional_commands
    )
    for words in job.commands:
        _read_command(declared, words, Purpose.TESTS if is_main else Purpose.OTHER, job.origin)
    for words in job.conditional_commands:
        is_needed = is_main and ({"apt", "apt-get"} & set(words) or _runs_tests(words))
        _read_command(declared, words, Purpose.TESTS if is_needed else Purpose.OTHER, job.origin)
    if not is_main:
        return
    declared.python_tested(job.image.removeprefix("python:"), job.origin)
    for setting in job.settings:
        for key in (key for key in setting if key.startswith("py")):
            for version in strings(setting, key):
                declared.python_tested(version, job.origin)
    for name, value in job.variables.items():
        _read_variable(declared, name, string(value), job.origin)
