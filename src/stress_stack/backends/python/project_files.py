"""A Python project's configuration files. setup.py is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Mapping
from functools import cached_property, lru_cache

from stress_stack.backends.config_files import ConfigFiles, Table, lookup, string, strings, table


class ProjectFiles(ConfigFiles):
    """The files of the project in the folder `root`, by their paths from there."""

    @cached_property
    def pyproject(self) -> Table:
        return self.toml("pyproject.toml")

    @cached_property
    def setup_cfg(self) -> Table:
        return self.ini("setup.cfg")

    @cached_property
    def setup_py(self) -> Table:
        return self.parse("setup.py", _setup_arguments)

    @cached_property
    def is_packaged(self) -> bool:
        return bool(
            self.has("setup.py")
            or self.pyproject.keys() & {"project", "build-system"}
            or table(self.pyproject, "tool", "poetry")
            or string(self.setup_cfg, "metadata", "name")
        )

    @cached_property
    def is_workspace(self) -> bool:
        return bool(table(self.pyproject, "tool", "uv", "workspace"))

    @cached_property
    def is_installable(self) -> bool:
        """An application may use a manifest only to list its dependencies."""
        tool = table(self.pyproject, "tool")
        if (
            lookup(tool, "poetry", "package-mode") is False
            or lookup(tool, "uv", "package") is False
        ):
            return False
        has_build = "build-system" in self.pyproject or self.has("setup.py") or "setuptools" in tool
        return self.is_packaged and (has_build or 'virtual = "."' not in self.text("uv.lock"))

    @cached_property
    def name(self) -> tuple[str, str]:
        """The distribution's name and the file that gives it; empty if none does."""
        for name, origin in (
            (string(self.pyproject, "project", "name"), "pyproject.toml"),
            (string(self.pyproject, "tool", "poetry", "name"), "pyproject.toml"),
            (string(self.pyproject, "tool", "flit", "metadata", "module"), "pyproject.toml"),
            (string(self.setup_cfg, "metadata", "name"), "setup.cfg"),
            (string(self.setup_py, "name"), "setup.py"),
        ):
            if re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name, re.ASCII):
                return name, self.path(origin)
        return "", ""

    @cached_property
    def pytest(self) -> tuple[Table, str]:
        """pytest's settings and their file, found in pytest's own order."""
        for name in ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"):
            if self.has(name):
                document = self.toml(name) if name.endswith(".toml") else self.ini(name)
                return table(document, "pytest"), self.path(name)
        if native := table(self.pyproject, "tool", "pytest"):
            return table(native, "ini_options") or native, self.path("pyproject.toml")
        if settings := table(self.ini("tox.ini"), "pytest"):
            return settings, self.path("tox.ini")
        return table(self.setup_cfg, "tool:pytest"), self.path("setup.cfg")

    def pytest_words(self, key: str) -> list[str]:
        return [word for line in strings(self.pytest[0], key) for word in line.split()]


def parse_quietly(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return ast.parse(source)


def constants(module: ast.Module) -> dict[str, object]:
    """The value that the module's unconditional assignments give each name."""
    names: dict[str, object] = {}
    for statement in module.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                names[name] = evaluate(value, names)
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name), slice=index)]):
                holder, key = names.get(name), evaluate(index, names)
                if isinstance(holder, dict) and isinstance(key, str):
                    names[name] = holder | {key: evaluate(statement.value, names)}
    return names


def evaluate(node: ast.expr, names: Mapping[str, object]) -> object:
    """The value of a literal expression, which may use `names`; None for anything else."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names.get(name)
        case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
            return [evaluate(element, names) for element in elements]
        case ast.Dict(keys=keys, values=values):
            pairs = zip((key and evaluate(key, names) for key in keys), values, strict=True)
            return {key: evaluate(entry, names) for key, entry in pairs if isinstance(key, str)}
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = (evaluate(left, names), evaluate(right, names))
            # Capped, because a few lines of `a = a + a` would otherwise fill the memory.
            return [one for side in sides if isinstance(side, list) for one in side][:1000] or None
        case ast.Call() if called_name(node) == "dict":
            return _keywords(node, names)
    return None


def called_name(call: ast.Call) -> str:
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


@lru_cache(maxsize=32)
def _setup_arguments(source: str) -> Mapping[str, object]:
    """The literal arguments of `setup()`, by keyword. One that has to be computed is None."""
    module = parse_quietly(source)
    names = constants(module)
    arguments: dict[str, object] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and called_name(node) == "setup":
            arguments |= _keywords(node, names)
    return arguments


def _keywords(call: ast.Call, names: Mapping[str, object]) -> dict[str, object]:
    found: dict[str, object] = {}
    for keyword in call.keywords:
        value = evaluate(keyword.value, names)
        if keyword.arg:
            found[keyword.arg] = value
        elif isinstance(value, dict):
            found |= value
    return found
