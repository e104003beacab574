"""tox's environments, in any of its four formats."""

import re

from stress_stack.backends.python.detection.commands import (
    read_command,
    read_variable,
    split_commands,
)
from stress_stack.backends.python.detection.findings import Findings, Use
from stress_stack.backends.python.detection.requirement_files import (
    read_lines,
    requirement_lines,
)
from stress_stack.backends.python.documents import Table, items, string, strings, table

_CONDITION = re.compile(r"([\w{},!.\s-]+):\s+(.*)")
_ROOT = re.compile(r"\{(toxinidir|tox_root)\}(/|\{/\})?")


def read_tox(findings: Findings) -> None:
    documents = findings.documents
    for name, document in (
        ("tox.ini", documents.ini("tox.ini")),
        ("setup.cfg", documents.setup_cfg),
    ):
        for section in document:
            if section == "testenv" or section.startswith("testenv:"):
                use = Use.of_group(section.partition(":")[2] or "test")
                _read_environment(findings, document, table(document, section), use, name)
    for name, document in (
        ("tox.toml", documents.toml("tox.toml")),
        ("pyproject.toml", table(documents.pyproject, "tool", "tox")),
    ):
        legacy = documents.parse_ini(name, string(document, "legacy_tox_ini"))
        base = table(document, "env_run_base") or table(legacy, "testenv")
        _read_environment(findings, legacy, base, Use.TESTS, name)
        for label, environment in table(document, "env").items():
            _read_environment(findings, {}, table(environment), Use.of_group(label), name)


def _read_environment(
    findings: Findings, document: Table, environment: Table, use: Use, name: str
) -> None:
    origin = findings.documents.path(name)

    def plain(key: str) -> list[str]:
        return [line for line in _lines(document, environment, key) if not _CONDITION.match(line)]

    for line in _lines(document, environment, "deps"):
        conditional = _CONDITION.fullmatch(line)
        text = conditional[2] if conditional else line
        if "{" in text:
            continue
        if not conditional:
            read_lines(findings, [text], use, origin)
        elif (marker := _python_marker(conditional[1])) and re.fullmatch(r"\w[^;@/]*", text):
            read_lines(findings, [f"{text}; {marker}"], use, origin)
        else:
            read_lines(findings, [text], Use.OTHER, origin)
    findings.take_extras(re.findall(r"[\w.-]+", " ".join(plain("extras"))), use, origin)
    findings.take_groups(re.findall(r"[\w.-]+", " ".join(plain("dependency_groups"))), use)
    commands = [strings(command) for command in items(environment, "commands")]
    for words in filter(None, commands or split_commands("\n".join(plain("commands")))):
        read_command(findings, words, use, origin)
    if use is Use.TESTS:
        settings = [line.partition("=")[::2] for line in plain("setenv") + plain("set_env")]
        settings += [(key, string(value)) for key, value in table(environment, "set_env").items()]
        for variable, value in settings:
            read_variable(findings, variable.strip(), value.strip(), origin)


def _lines(document: Table, environment: Table, key: str) -> list[str]:
    lines = []
    for line in strings(environment, key):
        reference = re.fullmatch(r"\{\[(.+)\](\w+)\}", line)
        lines += strings(document, *reference.groups()) if reference else [line]
    return requirement_lines(_ROOT.sub("./", "\n".join(lines)))


def _python_marker(condition: str) -> str:
    """The marker for a condition such as `py{311,312}`; empty if it has other factors."""
    if not re.fullmatch(r"(pypy|py|[\d{},.t\s]|(?<=\d)-(?=\d))+", condition):
        return ""
    minors: list[int] = []
    for first, last in re.findall(r"(?<![\d.])3\.?(\d\d?)(?:-3\.?(\d\d?))?", condition):
        minors += range(int(first), int(last or first) + 1)
    return " or ".join(f'python_version == "3.{minor}"' for minor in dict.fromkeys(minors))
