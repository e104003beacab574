"""The test command of a project that no back end runs, where its files make that plain."""

import re
import shlex
from collections.abc import Callable
from posixpath import dirname

from stress_stack.backends.build_tool import TestCommand
from stress_stack.backends.ci import split_commands
from stress_stack.backends.config_files import ConfigFiles, string, table
from stress_stack.domain.files import Files

_TAP = "/tmp/results.tap"
_BUILD = "/tmp/build"


def known_command(language: str, files: Files, root: str) -> TestCommand | None:
    reader = _READERS.get(language)
    return reader(ConfigFiles(files, root)) if reader else None


def _ava(config: ConfigFiles) -> TestCommand | None:
    """Linters and coverage tools around it in the test script are left out."""
    scripts = table(config.json("package.json"), "scripts")
    script = string(scripts, "test")
    names = ["test", *(name for name in scripts if name in script.split())]
    for words in (words for name in names for words in split_commands(string(scripts, name))):
        if "ava" in words:
            at = words.index("ava")
            variables = [word for word in words[:at] if re.match(r"[A-Z_]+=", word)]
            options = [word for word in words[at + 1 :] if word not in ("-v", "--verbose", "--tap")]
            line = [*["env"] * bool(variables), *variables, "npx", "ava", *options, "--tap"]
            return TestCommand(f"{shlex.join(line)} > {_TAP}", (_TAP,))
    return None


def _meson(config: ConfigFiles) -> TestCommand | None:
    if not config.has("meson.build") or config.has("CMakeLists.txt"):
        return None
    return TestCommand(
        f"meson setup {_BUILD} && meson test -C {_BUILD}",
        (f"{_BUILD}/meson-logs/testlog.junit.xml",),
        programs=("meson", "ninja"),
    )


def _prove(config: ConfigFiles) -> TestCommand | None:
    if not any(dirname(p) == config.path("t") and p.endswith(".t") for p in config.files):
        return None
    return TestCommand(f"prove --lib --recurse --verbose t > {_TAP}", (_TAP,))


def _bats(config: ConfigFiles) -> TestCommand | None:
    folders = {dirname(path) for path in config.files if path.endswith(".bats")}
    found = [name for name in ("test", "tests", "spec") if config.path(name) in folders]
    if not found:
        return None
    return TestCommand(f"bats --tap {found[0]} > {_TAP}", (_TAP,), programs=("bats-core",))


_READERS: dict[str, Callable[[ConfigFiles], TestCommand | None]] = {
    "javascript": _ava,
    "cpp": _meson,
    "perl": _prove,
    "shell": _bats,
}
