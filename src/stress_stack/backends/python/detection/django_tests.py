"""How a Django project starts its tests: with a command of its own, or with pytest and settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from posixpath import basename, dirname, relpath

from stress_stack.backends.build_tool import CommonFact
from stress_stack.backends.ci import split_commands
from stress_stack.backends.config_files import join, text_of
from stress_stack.backends.python.detection.commands import COMPUTED
from stress_stack.backends.python.detection.facts import Declarations, PythonFact
from stress_stack.backends.python.runner.parts import BUILD, DJANGO_COMMAND
from stress_stack.domain.files import Files, Layout, Role, is_under

SETTINGS = "DJANGO_SETTINGS_MODULE"
_NAMED_SETTINGS = re.compile(rf"""{SETTINGS}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""")
_TEST_SETTINGS = re.compile(r"(.*/)?(test(s|ing)?_?settings|settings[_/]test(s|ing)?)\.py")
_DOCUMENTS = re.compile(r"(?i)(docs/|\.github/)?(readme|contributing|develop\w*|testing)\.(md|rst)")
# They choose a part of the suite.
_NARROWING = ("--tag", "-k")
_KINDS = (PythonFact.REQUIREMENT, PythonFact.TEST_REQUIREMENT, PythonFact.DECLARED)


def read_django(declared: Declarations, layout: Layout, scripts: Sequence[str]) -> None:
    files = declared.config.files
    packages = declared.names(*_KINDS)
    if not scripts and "django" not in packages:
        return
    _read_build(declared, layout, scripts)
    own = [script for script in scripts if not re.search(rb"import pytest", files[script])]
    commands = list(_commands(declared, declared.job_commands, own))
    conftests = [text_of(files[path]) for path in files if basename(path) == "conftest.py"]
    has_settings = SETTINGS in declared.config.pytest[0] or any(
        word.startswith("--ds")
        for word in declared.config.pytest_words("addopts")
        + declared.values(CommonFact.TEST_OPTION)
    )
    may_use_pytest = "pytest-django" in packages or any("django" in text for text in conftests)
    calls_pytest = bool(declared.test_commands)
    is_pytests = calls_pytest and may_use_pytest if commands else calls_pytest or may_use_pytest
    if has_settings or is_pytests:
        is_set_up = has_settings or any(
            re.search(rf"{SETTINGS}|\.configure\(", t) for t in conftests
        )
        if "pytest-django" in packages and not is_set_up:
            for module, origin in [*_named_settings(declared, scripts), *_settings(layout, files)]:
                declared.set_variable(SETTINGS, module, origin)
        return
    commands += _commands(declared, _documented(declared), own)
    if not conftests and _is_built_on_django(declared, layout, own):
        commands += _guessed(declared, layout, own)
    for command, origin in commands[:1]:
        declared.set_variable(DJANGO_COMMAND, command, origin)
        if "django" not in declared.names(PythonFact.REQUIREMENT, PythonFact.TEST_REQUIREMENT):
            declared.add(PythonFact.TEST_REQUIREMENT, "django", origin)
        if command.startswith("django-admin") and "--settings" not in command:
            for module, path in _settings(layout, files):
                declared.set_variable(SETTINGS, module, path)


def _is_built_on_django(declared: Declarations, layout: Layout, scripts: Sequence[str]) -> bool:
    """As opposed to a library that has a Django site among its tests, to try one integration."""
    return (
        "django" in declared.names(PythonFact.REQUIREMENT)
        or declared.config.name[0].lower().startswith("django")
        or any(dirname(script) in (layout.root, *layout.import_roots) for script in scripts)
    )


def _read_build(declared: Declarations, layout: Layout, scripts: Sequence[str]) -> None:
    """The static files and translations that the test job makes first, if the tests need them."""
    files, steps = declared.config.files, []
    called = {word: origin for words, origin in declared.job_commands for word in words}
    manage = [script for script in scripts if basename(script) == "manage.py"]
    if not manage:
        return
    settings = (files[path] for path in files if "settings" in path and layout.is_own_code(path))
    if "collectstatic" in called and any(b"Manifest" in text for text in settings):
        steps.append("collectstatic --noinput")
    if "compilemessages" in called and not any(path.endswith(".mo") for path in files):
        steps.append("compilemessages")
        declared.add(CommonFact.SYSTEM_PACKAGE, "gettext", called["compilemessages"])
    if steps:
        program = f"python {_call(declared, manage[0], [], is_beside=False)}"
        script = "; ".join(f"{program} {step}" for step in steps)
        declared.set_variable(BUILD, script, called[steps[0].split()[0]])


def _commands(
    declared: Declarations, calls: Sequence[tuple[Sequence[str], str]], scripts: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each call that runs Django's tests, as the test runner is to make it, with its origin."""
    for words, origin in calls:
        for at, word in enumerate(words):
            arguments, name = _literal(words[at + 1 :]), basename(word)
            is_module = words[at - 1 : at + 1] in (["-m", "django"], ("-m", "django"))
            is_test = arguments[:1] == ["test"]
            if is_test and (is_module or name in ("django-admin", "django-admin.py")):
                yield shlex.join(["django-admin", *arguments]), origin
            elif is_test or "manage" not in name:
                called = f"/{join(word)}"
                for script in [path for path in scripts if f"/{path}".endswith(called)][:1]:
                    yield (
                        _call(declared, script, arguments, is_beside="/" not in join(word)),
                        origin,
                    )


def _literal(arguments: Sequence[str]) -> list[str]:
    """Without what the shell would compute or redirect, and without what leaves tests out."""
    kept: list[str] = []
    for word in arguments:
        if re.match(r"\d?[<>]", word):
            break
        follows_option = bool(kept) and re.fullmatch(r"--?[\w-]+", kept[-1]) and word[:1] != "-"
        if follows_option and (COMPUTED.search(word) or kept[-1] in _NARROWING):
            kept.pop()
        elif not (COMPUTED.search(word) or word.startswith("--tag=")):
            kept.append(word)
    return kept


def _call(declared: Declarations, script: str, arguments: list[str], is_beside: bool) -> str:
    """`is_beside` says that it is called from its own folder."""
    path = relpath(script, declared.config.root or ".")
    if is_beside and dirname(path):
        return f"cd {shlex.quote(dirname(path))} && {shlex.join([basename(path), *arguments])}"
    return shlex.join([path, *arguments])


def _documented(declared: Declarations) -> list[tuple[Sequence[str], str]]:
    config = declared.config
    return [
        (words, path)
        for path in sorted(config.files)
        if _DOCUMENTS.fullmatch(path.removeprefix(f"{config.root}/"))
        for line in re.findall(
            r"[\w./]*(?:manage\.py|django-admin) test\b(?: --?[\w-]+(?:[= ][\w.]+)?)*",
            text_of(config.files[path]),
        )
        for words in split_commands(line)
    ]


def _guessed(
    declared: Declarations, layout: Layout, scripts: Sequence[str]
) -> Iterator[tuple[str, str]]:
    files = declared.config.files
    settings = _settings(layout, files)
    for script in scripts:
        # The script of an example has settings that leave the project's own tests out.
        if is_under(dirname(script), layout.aside):
            continue
        arguments = ["test"] if "manage" in basename(script) else []
        meant = [module for module, path in settings if _TEST_SETTINGS.fullmatch(path)]
        is_decided = declared.has_variable(SETTINGS) or re.search(
            rb"""["']test["']""", files[script]
        )
        if arguments and meant and not is_decided:
            arguments.append(f"--settings={meant[0]}")
        yield _call(declared, script, arguments, is_beside=bool(arguments)), script
    for _, path in settings[:1]:
        yield "django-admin test", path


def _named_settings(declared: Declarations, scripts: Sequence[str]) -> list[tuple[str, str]]:
    texts = ((text_of(declared.config.files[script]), script) for script in scripts)
    return [(found[1], script) for text, script in texts if (found := _NAMED_SETTINGS.search(text))]


def _settings(layout: Layout, files: Files) -> list[tuple[str, str]]:
    """The settings that are meant for tests, each as its module's name and its path."""
    found = []
    for path in sorted(files, key=lambda path: (path.count("/"), path)):
        is_for_tests = _TEST_SETTINGS.fullmatch(path) or (
            basename(path) == "settings.py" and layout.role(path) is Role.TEST
        )
        if is_for_tests and re.search(rb"(?m)^(INSTALLED_APPS|from \S+ import \*)", files[path]):
            roots = (
                root for root in (*layout.import_roots, layout.root) if is_under(path, (root,))
            )
            module = path.removeprefix(f"{max(roots, key=len, default='')}/").removesuffix(".py")
            found.append((module.replace("/", "."), path))
    return found
