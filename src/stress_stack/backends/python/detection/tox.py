"""What tox's environments install, and how they run the tests."""

import re
from collections import defaultdict
from collections.abc import Sequence

from stress_stack.backends.ci import split_commands
from stress_stack.backends.config_files import Table, items, string, strings, table
from stress_stack.backends.python.detection.commands import (
    UNUSUAL,
    read_command,
    read_variable,
    runs_tests,
    take_usual_extras,
)
from stress_stack.backends.python.detection.facts import (
    Declarations,
    Purpose,
    PythonFact,
    package_name,
)
from stress_stack.backends.python.detection.requirement_files import read_lines, requirement_lines
from stress_stack.backends.python.detection.tox_factors import (
    expand,
    matches,
    python_marker,
    python_of,
    usual_environments,
)

_CONDITION = re.compile(r"([\w{},!.\s-]+):\s+(.*)")
_ROOT = re.compile(r"\{(toxinidir|tox_root)\}(/|\{/\})?")
_NAMES = re.compile(r"[\w.-]+")
# Beyond this, the environments are for a catalogue of integrations, which no one run has together.
_MOST_OPTIONAL = 25

type _Conditional = tuple[str, str]
"""A condition on an environment's name, and what the line says."""


def read_tox(declared: Declarations) -> None:
    """Read tox's environments, in any of its four formats."""
    config = declared.config
    for name, document in (("tox.ini", config.ini("tox.ini")), ("setup.cfg", config.setup_cfg)):
        _read_ini(declared, document, name)
    for name, document in (
        ("tox.toml", config.toml("tox.toml")),
        ("pyproject.toml", table(config.pyproject, "tool", "tox")),
    ):
        _read_ini(declared, config.embedded_ini(name, string(document, "legacy_tox_ini")), name)
        sections = {"": table(document, "env_run_base"), **table(document, "env")}
        _Tox(declared, {}, config.path(name)).read(document, sections)


def _read_ini(declared: Declarations, document: Table, name: str) -> None:
    sections = {
        section.partition(":")[2]: settings
        for section, settings in document.items()
        if section.partition(":")[0] == "testenv"
    }
    core = table(document, "tox") or table(document, "tox:tox")
    _Tox(declared, document, declared.config.path(name)).read(core, sections)


class _Tox:
    """One file's environments. The tests get one, with what any of the usual ones would have."""

    def __init__(self, declared: Declarations, document: Table, origin: str) -> None:
        self._declared = declared
        self._document = document
        self._origin = origin
        self._optional: list[_Conditional] = []
        """Requirements that only some environments have."""

    def read(self, core: Table, sections: Table) -> None:
        """`sections` are by the name of their environment; "" is the one that all inherit."""
        listed = expand(",".join(self._lines(core, "envlist") + self._lines(core, "env_list")))
        for label, settings in sections.items():
            section = table(settings)
            purpose = Purpose.of_group(label or "test")
            self._read_section(section, purpose)
            if purpose is Purpose.TESTS:
                continue
            commands = self._commands(section)
            if commands and not any(map(runs_tests, commands)):
                listed = [name for name in listed if name not in expand(label)]
            elif set(expand(label)) & set(listed):
                for key in ("deps", "extras", "dependency_groups"):
                    for line in self._plain(section, key):
                        self._read_conditional(key, label, line)
        self._choose(usual_environments(listed))

    def _read_section(self, section: Table, purpose: Purpose) -> None:
        declared, origin = self._declared, self._origin
        plain = [line for line in self._plain(section, "deps") if "{" not in line]
        read_lines(declared, plain, purpose, origin)
        extras = " ".join(self._plain(section, "extras"))
        declared.take_extras(_NAMES.findall(extras), purpose, origin)
        groups = " ".join(self._plain(section, "dependency_groups"))
        declared.take_groups(_NAMES.findall(groups), purpose)
        for key in ("deps", "extras", "dependency_groups"):
            for found in filter(None, map(_CONDITION.fullmatch, self._lines(section, key))):
                if purpose is Purpose.TESTS:
                    self._read_conditional(key, found[1], found[2])
                elif key == "deps" and "{" not in found[2]:
                    read_lines(declared, [found[2]], Purpose.OTHER, origin)
        for words in self._commands(section, "commands_pre") + self._commands(section):
            read_command(declared, words, purpose, origin)
        if purpose is Purpose.TESTS:
            lines = self._plain(section, "setenv") + self._plain(section, "set_env")
            settings = [line.partition("=")[::2] for line in lines]
            settings += [(key, string(value)) for key, value in table(section, "set_env").items()]
            for variable, value in settings:
                read_variable(declared, variable.strip(), value.strip(), origin)

    def _read_conditional(self, key: str, condition: str, text: str) -> None:
        declared, origin = self._declared, self._origin
        own = re.fullmatch(r"(?:-e\s*)?\./?\[(.*)\]", text)
        if "{" in text:
            return
        if key == "extras" or own:
            if any(not UNUSUAL.search(re.sub(r"![^-]*", "", one)) for one in expand(condition)):
                take_usual_extras(declared, _NAMES.findall(own[1] if own else text), origin)
        elif key == "dependency_groups":
            groups = filter(None, map(declared.groups.get, map(package_name, _NAMES.findall(text))))
            self._optional += [(condition, one) for group in groups for one in group.requirements]
        elif (marker := python_marker(condition)) and re.fullmatch(r"\w[^;@/]*", text):
            read_lines(declared, [f"{text}; {marker}"], Purpose.TESTS, origin)
        else:
            read_lines(declared, [text], Purpose.OTHER, origin)
            self._optional.append((condition, text))

    def _choose(self, environments: Sequence[str]) -> None:
        """A version limit is kept only if every environment has one. The last of them decides."""
        wanted: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for condition, text in self._optional:
            for environment in environments:
                if matches(condition, environment) and "://" not in text:
                    # All requirements files count as alternatives to each other.
                    name = "" if text[0] in "-." else package_name(text)
                    wanted[name][environment].append(text)
        matrix = [name for name in environments if python_of(name)] or environments
        known = self._declared.names(PythonFact.REQUIREMENT, PythonFact.TEST_REQUIREMENT)
        for name, lines in wanted.items():
            if lines.keys() >= set(matrix):
                read_lines(self._declared, lines[matrix[-1]], Purpose.TESTS, self._origin)
            elif name and len(wanted) <= _MOST_OPTIONAL:
                last = lines[max(lines, key=environments.index)]
                bare = [re.sub(r"^([^;<>=!~]*)[^;]*", r"\1", text) for text in last]
                added = [text for text in bare if name not in known or "[" in text]
                read_lines(self._declared, added, Purpose.TESTS, self._origin)

    def _commands(self, section: Table, key: str = "commands") -> list[list[str]]:
        listed = [strings(command) for command in items(section, key)]
        lines = [
            found[2] if (found := _CONDITION.fullmatch(line)) else line
            for line in self._lines(section, key)
            if not (found := _CONDITION.fullmatch(line))
            or (runs_tests(found[2].split()) and not UNUSUAL.search(found[1]))
        ]
        script = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", "\n".join(lines))
        return list(filter(None, listed or split_commands(script)))

    def _plain(self, section: Table, key: str) -> list[str]:
        return [line for line in self._lines(section, key) if not _CONDITION.match(line)]

    def _lines(self, section: Table, key: str) -> list[str]:
        lines = []
        for line in strings(section, key):
            reference = re.fullmatch(r"\{\[(.+)\](\w+)\}", line)
            lines += strings(self._document, *reference.groups()) if reference else [line]
        return requirement_lines(_ROOT.sub("./", "\n".join(lines)))
