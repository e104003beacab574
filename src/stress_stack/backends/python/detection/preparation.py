"""The variables, files and tables that an application needs before it can be tested."""

import re
import shlex
from collections.abc import Iterator, Sequence
from posixpath import basename, dirname, relpath

from stress_stack.backends.config_files import join, text_of
from stress_stack.backends.python.detection.commands import COMPUTED
from stress_stack.backends.python.detection.django_tests import SETTINGS
from stress_stack.backends.python.detection.facts import Declarations, PythonFact
from stress_stack.backends.python.runner.parts import BUILD, DJANGO_COMMAND
from stress_stack.domain.files import Layout, Role, folders_above

# The first to have a value for a variable gives it.
_VALUE_FILES = (
    *(".env.test", ".env.testing", ".env.ci", ".test.env", "test.env", ".env.test.example", ".env"),
    *(
        ".env.example",
        ".env.sample",
        ".env.template",
        ".env.dist",
        ".env.dev",
        ".env.local.example",
    ),
    *("env.example", "env.sample", "example.env", "sample.env", ".env-example", ".env_example"),
)
_VALUE = re.compile(r"""(?m)^(?:export +)?(\w+) *= *(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#]*))""")
_SETTINGS_FILE = re.compile(r"settings|conf|(^|/)(env\w*|db|database|main|app|__init__)\.py")
_NAME = r"""["']([A-Z][A-Z0-9_]+)["']"""
# Each of these fails if the variable is not set: the mapping itself, django-environ and decouple.
_REQUIRED = re.compile(
    rf"environ\[{_NAME}\](?! *=[^=])"
    rf"|\b(?:env|config)(?:\.(?!get\b)\w+)?\(\s*{_NAME}\s*(?:, *cast=\w+)?\)"
)
_WITHOUT_DEFAULT = re.compile(rf"(?:getenv|environ\.get)\(\s*{_NAME}\s*\)")
_WITH_DEFAULT = re.compile(
    rf"(?:getenv|environ\.get|\benv(?:\.\w+)?|\bconfig)\(\s*{_NAME}\s*,(?!\s*(?:cast=\w+)?\s*\))"
)
_OPTIONAL = re.compile(
    rf"(?:setdefault|setenv)\(\s*{_NAME}|environ\[{_NAME}\] *=[^=]"
    rf"|{_NAME} (?:not )?in (?:os\.)?environ"
)
_SETTINGS_CLASS = re.compile(r"(?m)^class \w+\([^)]*Settings[^)]*\):.*\n((?:(?:[ \t].*)?\n)*)")
_FIELD = re.compile(r"(?m)^    (\w+): [^=\n]*[^=\n,(\[]$")
_SECRET = re.compile(r"\w*SECRET(_KEY)?")
_PLACEHOLDER = "only-for-tests-" + "0123456789" * 4
_CHOOSES_SETTINGS = re.compile(r"\w*(SETTINGS|CONFIG(URATION)?|ENV(IRONMENT)?|TESTING)(_MODULE)?")
# A framework reads these from a variable such as FLASK_ENV, which the project's code never names.
_MODES = ("test", "testing", "development", "dev", "local", "ci")
_MIGRATES = re.compile(r"\b(alembic (?:-c [\w./-]+ )?upgrade heads?|flask db upgrade)$")
_OURS = re.compile(r"PATH|HOME|PWD|TZ|LANG|CI|VIRTUAL_ENV|(LD|LC|KIT|PYTEST|GITHUB)_.*|PYTHON.*")
_TEMPLATE = re.compile(r"(?i)(?<![a-z])(example|sample|template|dist|default|ci|test\w*|dev)\b")


def read_prepared_files(declared: Declarations, layout: Layout) -> None:
    """The folders that the test jobs make, and the settings that they copy into place."""
    config = declared.config
    folders = folders_above(config.files)
    for (program, *arguments), origin in declared.job_commands:
        paths = [word for word in arguments if not word.startswith("-")]
        if program not in ("mkdir", "cp") or not all(map(_is_plain, paths)):
            continue
        if program == "mkdir":
            for path in (join(p) if dirname(p) == config.root else config.path(p) for p in paths):
                if path not in folders and path not in config.files:
                    declared.add(PythonFact.PREPARED_FILE, f"{path}/.gitkeep=", origin)
        elif len(paths) == 2:
            base = config.root if config.has(paths[0]) else ""
            original, copy = (join(base, path) for path in paths)
            copy = join(copy, basename(original)) if copy in folders else copy
            # A copy of the project's own code could hold a task's answer.
            is_safe = layout.role(original) is not Role.SOURCE or _TEMPLATE.search(original)
            if original in config.files and copy not in config.files and is_safe:
                declared.add(PythonFact.PREPARED_FILE, f"{copy}={original}", origin)


def read_migrations(declared: Declarations) -> None:
    """Where the test job makes the database's tables, the tests count on them."""
    config = declared.config
    homes = [dirname(path) for path in sorted(config.files) if basename(path) == "alembic.ini"]
    for words, origin in declared.job_commands:
        if found := _MIGRATES.search(" ".join(words)):
            is_plain = found[1].startswith("alembic upgrade") and not config.has("alembic.ini")
            folder = relpath(homes[0] or ".", config.root or ".") if is_plain and homes else "."
            move = f"cd {shlex.quote(folder)} && " if folder != "." else ""
            declared.set_variable(BUILD, f"{move}python -m {found[1]}", origin)


def read_variables(declared: Declarations, layout: Layout, django_scripts: Sequence[str]) -> None:
    """Give a value to each variable that the settings can't do without, and to no other.

    An example's other values are meant for a deployment, and would change what the tests see.
    """
    config = declared.config
    texts = [
        text_of(config.files[path])
        for path in sorted(config.files)
        if path.endswith(".py") and _SETTINGS_FILE.search(path)
        if layout.role(path) is not Role.OTHER
    ]
    code = "\n".join(text for text in texts if re.search(r"environ|getenv|Settings|decouple", text))
    optional = _names(_OPTIONAL, code) | _set_by_pytest(declared)
    bare = _names(_WITHOUT_DEFAULT, code)
    # Settings for production often demand what those for tests can do without.
    optional |= {n for n in bare | _names(_WITH_DEFAULT, code) if not _SECRET.fullmatch(n)}
    required = _names(_REQUIRED, code) | set(filter(_SECRET.fullmatch, bare)) | set(_fields(code))
    if declared.has_variable(DJANGO_COMMAND) and not any(
        SETTINGS.encode() in config.files[script] or b".configure(" in config.files[script]
        for script in django_scripts
    ):
        required.add(SETTINGS)
        optional.discard(SETTINGS)
    offered = {**dict(reversed(list(_example_values(declared)))), **declared.job_variables}
    prefixes = ("", *re.findall(r"""env_prefix *= *["'](\w+)""", code.replace('":', '" =')))
    for name in sorted(required - optional):
        known = [full for prefix in prefixes if (full := f"{prefix.upper()}{name}") in offered]
        if known and not _OURS.fullmatch(known[0]):
            declared.set_variable(known[0], *offered[known[0]])
        elif _SECRET.fullmatch(name):
            declared.set_variable(name, _PLACEHOLDER, "stress-stack")
    for name, (value, origin) in declared.job_variables.items():
        is_read = re.search(rf"""["']{re.escape(name)}["']""", code) and not _OURS.fullmatch(name)
        is_needed = is_read and (name in bare or _CHOOSES_SETTINGS.fullmatch(name))
        if (is_needed and "://" not in value) or (name.endswith("_ENV") and value in _MODES):
            declared.set_variable(name, value, origin)
    _read_python_path(declared, layout)


def _read_python_path(declared: Declarations, layout: Layout) -> None:
    value, origin = declared.job_variables.get("PYTHONPATH", ("", ""))
    for words, source in declared.job_commands:
        # With no other top folder named, unittest imports from the one that it starts in.
        line = " ".join(words)
        start = re.search(
            r"unittest discover (?:(?:.* )?(?:-s|--start-directory)[ =])?(\w\S*)", line
        )
        if start and not re.search(r" (-t|--top-level)", line):
            value, origin = f"{value}:{start[1].rstrip('/')}", origin or source
    folders = folders_above(declared.config.files) - {layout.root, *layout.import_roots}
    added = [e for e in value.split(":") if _is_plain(e) and declared.config.path(e) in folders]
    if added:
        declared.set_variable("PYTHONPATH", ":".join(dict.fromkeys(added)), origin)


def _is_plain(path: str) -> bool:
    """Whether it is a place inside the tree, which no shell has to work out."""
    return bool(re.fullmatch(r"[\w.][\w./-]*", path)) and not {"..", ".git"} & set(path.split("/"))


def _names(pattern: re.Pattern[str], code: str) -> set[str]:
    return {found[found.lastindex or 0] for found in pattern.finditer(code)}


def _fields(code: str) -> Iterator[str]:
    """The fields of pydantic's settings that have no default."""
    for body in _SETTINGS_CLASS.findall(code):
        yield from map(str.upper, _FIELD.findall(body))


def _set_by_pytest(declared: Declarations) -> set[str]:
    return {
        word.removeprefix("D:").partition("=")[0] for word in declared.config.pytest_words("env")
    }


def _example_values(declared: Declarations) -> Iterator[tuple[str, tuple[str, str]]]:
    config = declared.config
    for name in _VALUE_FILES:
        for path in dict.fromkeys((config.path(name), name)):
            for variable, *forms in _VALUE.findall(text_of(config.files.get(path, b""))):
                value = "".join(forms)
                if value and value.isprintable() and not COMPUTED.search(value):
                    yield variable, (value, path)
