"""Read the manifests and lock files: pyproject.toml, setup.cfg, setup.py, Pipfile and their kin."""

import re

from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import (
    CommonFact,
)
from stress_stack.backends.config_files import (
    Table,
    items,
    join,
    lookup,
    string,
    strings,
    table,
    text_of,
)
from stress_stack.backends.licences import licence_files, recognise_licence
from stress_stack.backends.python.detection.facts import (
    Declarations,
    Purpose,
    PythonFact,
    RequirementGroup,
    unindexed,
)
from stress_stack.backends.python.detection.requirement_files import (
    read_requirement_file,
    requirement_lines,
)
from stress_stack.backends.python.known_packages import plugin_for
from stress_stack.domain.files import Layout

_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
_POETRY_CLAUSE = re.compile(r"(\^|~=|~|[<>]=?|[!=]=|=)?\s*(\d[\w.*+!-]*)")
_PINNED_PYTHON = {
    ".python-version": r"^(?:cpython[-@])?(3\.\d+)",
    ".tool-versions": r"^python +(3\.\d+)",
    "mise.toml": r"^python *= *.(3\.\d+)",
    "Pipfile": r"^python_(?:full_)?version *= *.(3\.\d+)",
    "runtime.txt": r"^python-(3\.\d+)",
    "Dockerfile": r"^(?:FROM .*\bpython:|ARG PYTHON_VERSION=.?)(3\.\d+)",
}
# Imports of what later Pythons no longer have, each with the limit on the version that it implies.
_REMOVED_FROM_PYTHON = {
    "<3.10": rb"from collections import [\w, ]*\b(Mapping|MutableMapping|Iterable|Sequence)\b",
    "<3.12": rb"(import|from) (imp|asyncore|asynchat|smtpd)\b",
}


def read_manifests(declared: Declarations) -> None:
    config = declared.config
    declared.add(CommonFact.NAME, *config.name)
    _read_pyproject(declared)
    options = {
        **table(config.setup_cfg, "metadata"),
        **table(config.setup_cfg, "options"),
        "extras_require": table(config.setup_cfg, "options.extras_require"),
    }
    _read_setuptools(declared, options, config.path("setup.cfg"))
    _read_setuptools(declared, config.setup_py, config.path("setup.py"))
    _read_poetry(declared)
    _read_build_system(declared)
    for name in declared.extras:
        declared.take_extras([name], Purpose.of_group(name))
    for name in declared.groups:
        declared.take_groups([name], Purpose.of_group(name))
    _read_hatch(declared)


def read_locks(declared: Declarations) -> None:
    """Take the versions in the repository's own lock files as the ones to prefer."""
    config = declared.config
    for name in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
        lock = config.toml(name)
        for package in items(lock, "package") + items(lock, "packages"):
            declared.pin(string(package, "name"), string(package, "version"), config.path(name))
    lock = config.json("Pipfile.lock")
    for section in ("default", "develop"):
        for name, package in table(lock, section).items():
            version = string(package, "version").removeprefix("==")
            declared.pin(name, version, config.path("Pipfile.lock"))


def read_licence(declared: Declarations) -> None:
    """An SPDX id if one can be recognised, or else the first line of what the manifest says."""
    config = declared.config
    project = table(config.pyproject, "project")
    stated = [
        (string(project, "license") or string(project, "license", "text"), "pyproject.toml"),
        (string(config.pyproject, "tool", "poetry", "license"), "pyproject.toml"),
        (string(config.setup_cfg, "metadata", "license"), "setup.cfg"),
        (string(config.setup_py, "license"), "setup.py"),
    ]
    stated = [(text, config.path(name)) for text, name in stated if text]
    texts = [
        (text_of(config.files[path]), path) for path in licence_files(config.files, config.root)
    ]
    classifiers = [
        (classifier, config.path(name))
        for source, name in ((project, "pyproject.toml"), (config.setup_py, "setup.py"))
        for classifier in strings(source, "classifiers")
        if classifier.startswith("License ::")
    ]
    guesses = [
        *((_spdx_expression(text), origin) for text, origin in stated),
        *((recognise_licence(text), origin) for text, origin in texts + stated + classifiers),
        *((text.splitlines()[0][:80], origin) for text, origin in stated),
    ]
    if known := [guess for guess in guesses if guess[0]]:
        declared.add(CommonFact.LICENCE, *known[0])


def read_pytest_settings(declared: Declarations) -> None:
    """Add the plugins that pytest's settings use, since it refuses to start without them."""
    config = declared.config
    settings, origin = config.pytest
    for fact in declared.facts:
        if fact.name == PythonFact.TEST_REQUIREMENT and re.fullmatch(
            r"pytest-benchmark[^;]*", fact.value
        ):
            # Each benchmark then runs once, as a test, and not for a second or more.
            declared.add(CommonFact.TEST_OPTION, "--benchmark-disable", fact.origin)
    options = [word for word in config.pytest_words("addopts") if word.startswith("-")]
    options += [fact.value for fact in declared.facts if fact.name == CommonFact.TEST_OPTION]
    plugins = [*filter(None, map(plugin_for, [*options, *settings]))]
    for requirement in declared.parse(plugins + config.pytest_words("required_plugins"), origin):
        if not requirement.url:
            declared.add(PythonFact.TEST_REQUIREMENT, str(requirement), origin)


def read_python_version(declared: Declarations, layout: Layout) -> None:
    config = declared.config
    for folder in dict.fromkeys((config.root, "")):
        for name, line in _PINNED_PYTHON.items():
            path = join(folder, name)
            if found := re.search(line, text_of(config.files.get(path, b"")), re.MULTILINE):
                declared.python_tested(found[1], path, PythonFact.PYTHON_PINNED)
    tested = [fact.value for fact in declared.facts if fact.name == PythonFact.PYTHON_TESTED]
    if any(int(version[2:]) >= 12 for version in tested):
        return
    for path in sorted(config.files):
        if layout.is_own_code(path):
            source = config.files[path]
            for specifier, pattern in _REMOVED_FROM_PYTHON.items():
                if re.search(rb"(?m)^" + pattern, source):
                    declared.python_requires(specifier, path)


def _read_pyproject(declared: Declarations) -> None:
    pyproject = declared.config.pyproject
    origin = declared.config.path("pyproject.toml")
    project, tool = table(pyproject, "project"), table(pyproject, "tool")
    flit = table(tool, "flit", "metadata")
    for source in (project, flit):
        declared.python_requires(string(source, "requires-python"), origin)
        for classifier in strings(source, "classifiers"):
            declared.python_tested(classifier, origin)
    runtime = [*strings(project, "dependencies"), *strings(flit, "requires")]
    declared.require(runtime, Purpose.RUNTIME, origin)
    extras = {**table(project, "optional-dependencies"), **table(flit, "requires-extra")}
    for name in extras:
        declared.extras[canonicalize_name(name)] = RequirementGroup(
            tuple(strings(extras, name)), origin
        )
    dynamic = table(tool, "setuptools", "dynamic")
    for name in strings(dynamic, "dependencies", "file"):
        read_requirement_file(declared, declared.config.path(name), Purpose.RUNTIME)
    for name, listed in table(dynamic, "optional-dependencies").items():
        texts = (declared.config.text(path) for path in strings(listed, "file"))
        lines = (line for text in texts for line in requirement_lines(text) if line[0] != "-")
        declared.extras[canonicalize_name(name)] = RequirementGroup(tuple(lines), origin)
    groups: dict[str, object] = {
        canonicalize_name(name): entries
        for source in (
            table(tool, "pdm", "dev-dependencies"),
            table(pyproject, "dependency-groups"),
        )
        for name, entries in source.items()
    }
    for name in groups:
        declared.groups[name] = RequirementGroup(tuple(_flatten(groups, name, set())), origin)
    declared.require(strings(tool, "uv", "dev-dependencies"), Purpose.DEVELOPMENT, origin)
    for key, kind in (("constraint", PythonFact.CONSTRAINT), ("override", PythonFact.OVERRIDE)):
        for requirement in declared.parse(strings(tool, "uv", f"{key}-dependencies"), origin):
            if not requirement.url:
                declared.add(kind, str(requirement), origin)
    for name in table(tool, "uv", "sources"):
        if table(tool, "uv", "sources", name).keys() & {"git", "url", "path", "workspace"}:
            declared.add(PythonFact.UNINDEXED, canonicalize_name(name), origin)


def _flatten(groups: dict[str, object], name: str, seen: set[str]) -> list[str]:
    """A dependency group's requirements, with those of the groups that it includes."""
    if name in seen:
        return []
    seen.add(name)
    found = [text for text in strings(groups, name) if not text.startswith("-")]
    for entry in items(groups, name):
        if included := string(entry, "include-group"):
            found += _flatten(groups, canonicalize_name(included), seen)
    return found


def _read_setuptools(declared: Declarations, options: Table, origin: str) -> None:
    def listed(source: Table, key: str) -> list[str]:
        value = string(source, key)
        if not value.startswith("file:"):
            return strings(source, key)
        names = value.removeprefix("file:").split(",")
        texts = (declared.config.text(name.strip()) for name in names)
        return [line for text in texts for line in requirement_lines(text) if line[0] != "-"]

    declared.python_requires(string(options, "python_requires"), origin)
    for classifier in strings(options, "classifiers"):
        declared.python_tested(classifier, origin)
    declared.require(listed(options, "install_requires"), Purpose.RUNTIME, origin)
    declared.require(listed(options, "tests_require"), Purpose.TESTS, origin)
    for requirement in declared.parse(strings(options, "setup_requires"), origin):
        if not requirement.url:
            declared.add(PythonFact.BUILD_REQUIREMENT, str(requirement), origin)
    extras = table(options, "extras_require")
    for key in extras:
        name, _, marker = key.partition(":")
        texts = tuple(f"{text}; {marker}" if marker else text for text in listed(extras, key))
        if name:
            known = declared.extras.get(canonicalize_name(name), RequirementGroup((), origin))
            declared.extras[canonicalize_name(name)] = RequirementGroup(
                known.requirements + texts, origin
            )
        else:
            declared.require(texts, Purpose.RUNTIME, origin)


def _read_build_system(declared: Declarations) -> None:
    config = declared.config
    if not config.is_installable:
        return
    system = table(config.pyproject, "build-system")
    origin = config.path(next(filter(config.has, ("pyproject.toml", "setup.py", "setup.cfg"))))
    backend, requires = string(system, "build-backend"), strings(system, "requires")
    if not system and table(config.pyproject, "tool", "poetry"):
        backend, requires = "poetry.core.masonry.api", ["poetry-core"]
    if not backend:
        backend, requires = _LEGACY_BACKEND, [*requires, "setuptools"]
    declared.add(PythonFact.BUILD_BACKEND, backend, origin)
    for requirement in declared.parse(requires, origin):
        if not requirement.url:
            declared.add(PythonFact.BUILD_REQUIREMENT, str(requirement), origin)
    script = config.text("setup.py")
    if re.search(r"\b(ext_modules|cffi_modules|rust_extensions|cythonize)\b", script):
        declared.add(PythonFact.NATIVE_CODE, "extension modules", config.path("setup.py"))
    elif (
        re.search(r"mesonpy|scikit_build|maturin", backend)
        or items(config.pyproject, "tool", "setuptools", "ext-modules")
        or any(re.match(r"(?i)cython|pybind11|nanobind", text) for text in requires)
    ):
        declared.add(PythonFact.NATIVE_CODE, "extension modules", origin)


def _read_hatch(declared: Declarations) -> None:
    config = declared.config
    for environments, origin in (
        (table(config.pyproject, "tool", "hatch", "envs"), config.path("pyproject.toml")),
        (table(config.toml("hatch.toml"), "envs"), config.path("hatch.toml")),
    ):
        for name, environment in environments.items():
            purpose = Purpose.of_group({"default": "dev", "hatch-test": "test"}.get(name, name))
            for key in ("dependencies", "extra-dependencies"):
                declared.require(strings(environment, key), purpose, origin)
            declared.take_extras(strings(environment, "features"), purpose, origin)
            declared.take_groups(strings(environment, "dependency-groups"), purpose)


def _read_poetry(declared: Declarations) -> None:
    """Poetry's own tables, and a Pipfile's, which have the same form."""
    config = declared.config
    poetry, origin = table(config.pyproject, "tool", "poetry"), config.path("pyproject.toml")
    main = table(poetry, "dependencies")
    declared.python_requires(_poetry_specifier(string(main, "python")), origin)
    optional = {name: entry for name, entry in main.items() if lookup(entry, "optional")}
    always = {name: entry for name, entry in main.items() if name not in optional}
    declared.require(_poetry_requirements(always), Purpose.RUNTIME, origin)
    declared.require(_poetry_requirements(optional), Purpose.OTHER, origin)
    for extra in table(poetry, "extras"):
        members = set(map(canonicalize_name, strings(poetry, "extras", extra)))
        chosen = {name: main[name] for name in main if canonicalize_name(name) in members}
        texts = _poetry_requirements(chosen)
        declared.extras[canonicalize_name(extra)] = RequirementGroup(texts, origin)
    for name, group in table(poetry, "group").items():
        texts = _poetry_requirements(table(group, "dependencies"))
        declared.groups.setdefault(canonicalize_name(name), RequirementGroup(texts, origin))
    development = _poetry_requirements(table(poetry, "dev-dependencies"))
    declared.require(development, Purpose.DEVELOPMENT, origin)

    pipfile, origin = config.toml("Pipfile"), config.path("Pipfile")
    main_purpose = Purpose.DEVELOPMENT if config.is_packaged else Purpose.RUNTIME
    for section, purpose in (("packages", main_purpose), ("dev-packages", Purpose.DEVELOPMENT)):
        declared.require(_poetry_requirements(table(pipfile, section)), purpose, origin)


def _poetry_specifier(constraint: str) -> str:
    """Translate Poetry's version syntax.

    A standard specifier has no "or", so of several alternatives the last is taken.
    """
    clauses = []
    for operator, version in _POETRY_CLAUSE.findall(constraint.rpartition("|")[2]):
        numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
        if operator in ("^", "~"):
            first_nonzero = next((at for at, n in enumerate(numbers) if n), len(numbers) - 1)
            at = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
            ceiling = ".".join(map(str, [*numbers[:at], numbers[at] + 1]))
            clauses += [f">={version.removesuffix('.*')}", f"<{ceiling}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def _poetry_requirements(dependencies: Table) -> tuple[str, ...]:
    texts = []
    for name, value in dependencies.items():
        for entry in (items(value) or [value]) if name != "python" else ():
            extras = ",".join(strings(entry, "extras"))
            if table(entry).keys() & {"git", "url", "path", "file"}:
                texts.append(unindexed(name, extras))
                continue
            pythons = _POETRY_CLAUSE.findall(_poetry_specifier(string(entry, "python")))
            markers = [f'python_version {operator} "{version}"' for operator, version in pythons]
            markers += [f"({marker})" for marker in strings(entry, "markers")]
            markers += [f'sys_platform == "{platform}"' for platform in strings(entry, "platform")]
            text = f"{name}[{extras}]{_poetry_specifier(string(entry) or string(entry, 'version'))}"
            texts.append(f"{text}; {' and '.join(markers)}" if markers else text)
    return tuple(texts)


def _spdx_expression(text: str) -> str:
    # Its table of licences is slow to import, and `plan` does not need it.
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

    try:
        return canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return ""
