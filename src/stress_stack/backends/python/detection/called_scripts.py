"""The commands behind a call such as `make test` or `scripts/install`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from posixpath import basename

from stress_stack.backends.ci import split_commands
from stress_stack.backends.config_files import ConfigFiles, join, string, table, text_of
from stress_stack.domain.files import folders_above

_DEPTH = 3
_MOST_COMMANDS = 500
_TASK_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
_TASK_TABLES = {"poe": ("poe", "tasks"), "pdm": ("pdm", "scripts"), "task": ("taskipy", "tasks")}
_SETTING = re.compile(r"(?m)^(?:export +)?(\w+) *[:?]?= *([^\n`$#]*)$")
_REFERENCE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)|\{\{ *(\w+) *\}\}")


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...]
    origin: str
    is_conditional: bool = False


def with_called(config: ConfigFiles, commands: Iterable[ShellCommand]) -> list[ShellCommand]:
    """Each command, followed by those of the script or the task that it calls."""
    found: list[ShellCommand] = []

    def follow(command: ShellCommand, depth: int) -> None:
        found.append(command)
        for script, origin in _called(config, command) if depth < _DEPTH else ():
            branches = 0
            for words in split_commands(script):
                branches += (words[0] in ("if", "case")) - (words[0] in ("fi", "esac"))
                if len(found) < _MOST_COMMANDS:
                    is_conditional = command.is_conditional or branches > 0
                    follow(ShellCommand(tuple(words), origin, is_conditional), depth + 1)

    for command in commands:
        follow(command, 0)
    return found


def _called(config: ConfigFiles, command: ShellCommand) -> Iterator[tuple[str, str]]:
    """The text of each thing that is called, with its file."""
    words = command.words
    for at, word in enumerate(words):
        rest = [argument for argument in words[at + 1 :] if re.fullmatch(r"\w[\w.:-]*", argument)]
        for name in _TASK_FILES.get(word, ()):
            for path in _existing(config, name):
                text = _substituted(text_of(config.files[path]))
                yield from ((_recipe(text, word, target), path) for target in rest)
        if word in _TASK_TABLES:
            tasks = table(config.toml("pyproject.toml"), "tool", *_TASK_TABLES[word])
            for task in filter(None, map(tasks.get, rest[:2])):
                script = string(task) or string(task, "cmd") or string(task, "shell")
                yield script, config.path("pyproject.toml")
        is_first = all("=" in earlier for earlier in words[:at])
        if is_first or words[at - 1] in ("sh", "bash", "source", ".", "run"):
            for path in _script(config, word, command.origin):
                text = text_of(config.files[path])
                if basename(path).endswith(".sh") or re.match(r"#!.*\b(ba|z)?sh\b", text):
                    yield _substituted(text), path


def _existing(config: ConfigFiles, name: str) -> list[str]:
    """The file of this name in the project's folder, or else at the top."""
    return [path for path in (config.path(name), join(name)) if path in config.files][:1]


def _script(config: ConfigFiles, name: str, caller: str) -> list[str]:
    """A step may run in any folder: one above its own script, or the only one with such a file."""
    if not name.endswith(".sh"):
        return _existing(config, name)
    above = sorted(folders_above([caller]), key=len, reverse=True)
    near = [path for folder in above if folder and (path := join(folder, name)) in config.files]
    anywhere = [path for path in config.files if path.endswith(f"/{join(name)}")]
    return near[:1] or _existing(config, name) or (anywhere if len(anywhere) == 1 else [])


def _substituted(text: str) -> str:
    """With the variables that are set to plain text written out."""
    values = {name: value.strip().strip("\"'") for name, value in _SETTING.findall(text)}
    values |= {"MAKE": "make"}
    return _REFERENCE.sub(lambda found: values.get(found[found.lastindex or 0], found[0]), text)


def _recipe(text: str, program: str, target: str) -> str:
    """A task's commands, after a call of the tasks that it depends on."""
    rule = rf"(?m)^@?{re.escape(target)}(?: [^\n:]*)?:(?!=)([^\n#]*).*\n((?:(?:[ \t#].*)?\n)*)"
    found = re.search(rule, f"{text}\n")
    if not found:
        return ""
    return f"{program} {found[1]}\n" + re.sub(r"(?m)^[ \t]+[@+-]*", "", found[2])
