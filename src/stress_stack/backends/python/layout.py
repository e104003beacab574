"""Where a Python tree keeps its code and its tests.

Grading puts the task's own tests in place of a solver's, so source that is taken for a test would
bring the answer with it. Where in doubt, a file is source.
"""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.config_files import items, join, string, strings, table
from stress_stack.backends.python.module_listing import (
    ASIDE_FOLDER,
    TEST_FOLDER,
    VENDOR_FOLDER,
    ModuleListing,
    is_incidental,
)
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.backends.python.workspace import is_inside, local_packages, packaged_folders
from stress_stack.domain.files import Files, Layout, folders_above, is_under

_RUNNER_NAMES = ("conftest.py", "__pycache__", "*.pyc")
_SETTINGS_NAMES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml",
    ".coveragerc",
    ".pytest_cache",
    "sitecustomize",
    "sitecustomize.*",
    "usercustomize",
    "usercustomize.*",
    "*.pth",
    "*.dist-info",
    "*.egg-info",
    "*.egg-link",
)
_ASIDE_FILES = frozenset(
    {"setup.py", "noxfile.py", "toxfile.py", "fabfile.py", "dodo.py", "pavement.py", "manage.py"}
    | {"versioneer.py", "ez_setup.py", "distribute_setup.py", "hatch_build.py", "pdm_build.py"}
    | {"runtests.py", "run_tests.py"}
)
_SIGNS_OF_A_PROJECT = ("requirements.txt", "pytest.ini", "tox.ini", "Pipfile", "conftest.py")
_DECLARATIONS = ("requirements.txt", "requirements/base.txt", "requirements-dev.txt", "Pipfile")
_DJANGO_SCRIPT = re.compile(r"((test_?)?manage|(django_?)?run_?tests?|quicktest)\.py")
_UNITTEST_FILE = re.compile(r"(test.*|.*_tests?|.*Tests?|unittests?)\.py")
_PLURAL_FILE = re.compile(r"(tests(_.*)?|.*_tests)\.py")
_SUPPORT_FILES = ("__init__.py", "conftest.py")


def find_layout(files: Files, root: str | None) -> Layout:
    listing = ModuleListing(files)
    root = _project_root(listing) if root is None else join(root)
    local = local_packages(listing, root)
    if not (local.members or local.siblings):
        return _Package(listing, root).layout
    others = (*local.members, *local.siblings)
    nested = tuple(folder for folder in others if is_inside(folder, root))
    own = _Package(listing.only("", nested), root, has_members=bool(local.members))
    members = [_Package(listing.only(folder, others), folder) for folder in local.members]
    around = tuple(folders_above(local.members) & set(own.layout.aside))
    strays = [path for folder in around for path in own.listing.under(folder)]
    aside = (*(place for place in own.layout.aside if place not in around), *strays)
    layouts = [replace(own.layout, aside=aside), *(member.layout for member in members)]
    borrowed = [place for folder in local.siblings for place in import_roots_of(listing, folder)]

    def joined(field: str, *more: str) -> tuple[str, ...]:
        found = (path for layout in layouts for path in getattr(layout, field))
        return tuple(dict.fromkeys((*found, *more)))

    paths = (path for package in (own, *members) for path in package.suite.named_paths)
    return replace(
        own.layout,
        suite_paths=tuple(sorted(set(paths))) if nested else own.layout.suite_paths,
        import_roots=joined("import_roots", *borrowed),
        test_folders=joined("test_folders"),
        test_files=joined("test_files"),
        aside=joined("aside", *(folder for folder in local.siblings if folder in nested)),
        runner_paths=joined("runner_paths"),
        settings_folders=tuple(sorted(joined("settings_folders", *borrowed))),
    )


def module_name(path: str, layout: Layout) -> str:
    roots = [root for root in layout.import_roots if is_under(path, (root,))]
    inner = path.removeprefix(max(roots, key=len, default="")).lstrip("/")
    return inner.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def import_roots_of(listing: ModuleListing, folder: str) -> tuple[str, ...]:
    """Those of the one package in this folder."""
    return _import_roots(listing, ProjectFiles(listing.files, folder))


class _Package:
    """One project's part of the layout. `listing` leaves out the other projects inside it."""

    def __init__(self, listing: ModuleListing, root: str, has_members: bool = False) -> None:
        self.listing = listing
        config = ProjectFiles(listing.files, root)
        import_roots = _import_roots(listing, config)
        aside = _aside(listing, config, import_roots, has_members)
        self.suite = suite = _TestFinder(listing, config, aside)
        tests = (*suite.folders, *suite.files)
        # Pytest looks above the tests, and Python on its path, to which each conftest.py may add.
        searched = (*import_roots, *map(config.path, config.pytest_words("pythonpath")))
        plugins = (path for path in listing.modules if basename(path) == "conftest.py")
        places = [*tests, *plugins, *(f"{folder}/" for folder in (root, *searched))]
        self.layout = Layout(
            source_suffixes=(".py",),
            root=root,
            suite_paths=suite.paths,
            import_roots=import_roots,
            test_folders=suite.folders,
            test_files=suite.files,
            runner_names=_RUNNER_NAMES,
            aside=tuple(place for place in aside if not is_under(place, tests)),
            runner_paths=tuple(django_scripts(listing, root)),
            settings_names=_SETTINGS_NAMES,
            settings_folders=tuple(sorted(folders_above(place.lstrip("/") for place in places))),
        )


def django_scripts(listing: ModuleListing, root: str) -> list[str]:
    """The scripts that may start a Django project's tests, the nearest to its top first."""
    found = [
        path
        for path in listing.under(root)
        if _DJANGO_SCRIPT.fullmatch(basename(path))
        and path.removeprefix(f"{root}/").count("/") <= 2
        and re.search(rb"(?m)^\s*(from|import) (django|configurations)\b", listing.files[path])
        # In a package, a module of such a name may be part of the product.
        and (b"__main__" in listing.files[path] or not listing.is_package(dirname(path)))
    ]
    return sorted(found, key=lambda path: (path.count("/"), basename(path) == "manage.py"))


class _TestFinder:
    """Tells the tests from the source."""

    def __init__(
        self, listing: ModuleListing, config: ProjectFiles, aside: tuple[str, ...]
    ) -> None:
        self._listing = listing
        self._documents = config
        self._aside = aside
        self._root = config.root
        self._own_patterns = config.pytest_words("python_files")
        self._patterns = self._own_patterns or ["test_*.py", "*_test.py"]
        self._testpaths = tuple(map(config.path, config.pytest_words("testpaths")))

    @cached_property
    def folders(self) -> tuple[str, ...]:
        found = self._folders_in(self._root)
        if self._root and not found:
            found = [name for name in ("test", "tests") if self._listing.under(name)]
        return tuple(found)

    @cached_property
    def files(self) -> tuple[str, ...]:
        return tuple(
            path
            for path in self._listing.under(self._root)
            if (self._is_collected(path) or self._is_named_for_unittest(path))
            and basename(path) not in _SUPPORT_FILES
            and not is_under(path, self.folders)
            and self._listing.summary(path).has_tests
            and not self._is_product(path)
        )

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """Where pytest must be told to look.

        Empty if it finds the project's tests, and no others.
        """
        if any(map(self._is_collected, self._under(self._testpaths))):
            return ()
        places = self._places
        tests = self._under(places)
        if overlooked := [path for path in tests if self._is_overlooked(path, tests)]:
            # File by file, because pytest drops a file that is given along with its folder.
            return tuple(sorted({*overlooked, *filter(self._is_collected, tests)}))
        has_strays = any(
            self._is_collected(path) or basename(path) == "conftest.py"
            for path in self._under(self._aside)
            if self._is_within(path) and dirname(path) != self._root and path not in tests
        )
        if has_strays or not all(map(self._is_within, places)):
            return tuple(sorted(places))
        return ()

    @property
    def named_paths(self) -> tuple[str, ...]:
        """Like `paths`, for a pytest that can't be left to find them."""
        stated = [path for path in self._testpaths if path and self._under((path,))]
        return self.paths or tuple(stated) or self._places

    @cached_property
    def _places(self) -> tuple[str, ...]:
        return tuple(place for place in (*self.folders, *self.files) if not self._is_stray(place))

    def _under(self, places: tuple[str, ...]) -> list[str]:
        return [path for path in self._listing.modules if "" in places or is_under(path, places)]

    def _is_within(self, path: str) -> bool:
        return not self._root or is_under(path, (self._root,))

    def _is_stray(self, path: str) -> bool:
        """Whether it is a test of an example, a script or a vendored copy."""
        return self._is_within(path) and is_under(dirname(path), self._aside)

    def _is_collected(self, path: str) -> bool:
        name = basename(path)
        return any(
            fnmatchcase(path, f"*{pattern}") if "/" in pattern else fnmatchcase(name, pattern)
            for pattern in self._patterns
        )

    def _is_set_apart(self, path: str) -> bool:
        """Whether it is a test such as e2e_test_login.py, named so that a plain run misses it."""
        return "_test_" in basename(path) and self._listing.summary(path).has_tests

    def _is_named_for_unittest(self, path: str) -> bool:
        """In a package, a name such as testing.py or testcases.py is that of a public module."""
        names = _PLURAL_FILE if self._listing.is_package(dirname(path)) else _UNITTEST_FILE
        return bool(names.fullmatch(basename(path)))

    def _is_overlooked(self, path: str, tests: list[str]) -> bool:
        """Whether it is a unittest module that pytest can run, but would not collect."""
        if self._own_patterns or self._is_collected(path) or basename(path) == "conftest.py":
            return False
        is_named = _UNITTEST_FILE.fullmatch(basename(path)) or (
            basename(path) == "__init__.py" and b"def test" in self._listing.files[path]
        )
        likely = is_named or not any(map(self._is_collected, tests))
        return bool(likely) and self._listing.summary(path).has_tests

    def _folders_in(self, parent: str) -> list[str]:
        found = []
        for folder in self._listing.folders_in(parent):
            name = basename(folder)
            if not (name.startswith(".") or VENDOR_FOLDER.fullmatch(name)):
                found += [folder] if self._holds_only_tests(folder) else self._folders_in(folder)
        return found

    def _holds_only_tests(self, folder: str) -> bool:
        name = basename(folder).lower()
        if not TEST_FOLDER.fullmatch(name) and folder not in self._testpaths:
            return False
        modules = [
            path for path in self._listing.under(folder) if basename(path) not in _SUPPORT_FILES
        ]
        tests = [path for path in modules if self._is_collected(path) or self._is_set_apart(path)]
        at_top = dirname(folder) == self._root
        if name == "tests" or (name == "test" and at_top):
            return at_top or not self._is_product(folder)
        if name != "test" and not is_under(folder, self._aside):
            # Nothing but its name says that this folder isn't code, and that is too little.
            subjects = (join(dirname(path), _tested_module(basename(path))) for path in tests)
            if 2 * len(tests) <= len(modules) or set(subjects) & (set(modules) - set(tests)):
                return False
        if self._listing.is_package(dirname(folder)):
            tests = [path for path in tests if "/tests/" not in path.removeprefix(folder)]
        return bool(tests) and not self._is_product(folder)

    def _is_product(self, place: str) -> bool:
        """Whether the project is named after this file or folder, or its code imports it."""
        if is_under(place, self._aside):
            return False
        if _is_namesake(self._documents, place):
            return True
        word = basename(place).removesuffix(".py")
        return any(
            self._listing.imports(importer, place)
            for importer in self._importers.get(word, ())
            if not is_under(importer, (place,))
        )

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        """The files that are surely code, by each word in the names that they import."""
        found: dict[str, set[str]] = {}
        for path in self._listing.under(self._root):
            *folders, name = path.removeprefix(self._root).split("/")
            if (
                name != "conftest.py"
                and not _UNITTEST_FILE.fullmatch(name)
                and not {"test", "tests"} & set(folders)
                and not is_under(path, self._aside)
                and not self._listing.summary(path).has_tests
            ):
                for imported in self._listing.summary(path).imports:
                    for word in imported.split("."):
                        found.setdefault(word, set()).add(path)
        return found


def _project_root(listing: ModuleListing) -> str:
    top = ProjectFiles(listing.files, "")
    code = [path for path in listing.modules if not is_incidental(path.partition("/")[0])]
    packaged = packaged_folders(listing, "")
    if top.is_packaged or top.is_workspace:
        members = local_packages(listing, "").members
        has_code = not all(is_under(p, members or packaged) or p in _ASIDE_FILES for p in code)
        if has_code or len(members) > 1 or not (members or packaged):
            return ""
        # A top that only gathers a single project is better known as that project.
        packaged = members or packaged
    if 2 * sum(is_under(path, packaged) for path in code) > len(code):
        return max(packaged, key=lambda folder: len(listing.under(folder)))
    is_declared_at_top = any(map(top.has, _DECLARATIONS))
    outer = [f for f in listing.folders_in("") if not (is_incidental(f) or listing.is_package(f))]
    for folder in (*outer, *(inner for each in outer for inner in listing.folders_in(each))):
        config, held = ProjectFiles(listing.files, folder), len(listing.under(folder))
        if listing.is_package(folder) or is_incidental(basename(folder)):
            continue
        if held == len(listing.modules) and any(map(config.has, _SIGNS_OF_A_PROJECT)):
            return folder
        if 2 * held > len(code) and not is_declared_at_top and any(map(config.has, _DECLARATIONS)):
            return folder
    return ""


def _import_roots(listing: ModuleListing, config: ProjectFiles) -> tuple[str, ...]:
    root = config.root
    declared = [config.path(folder) for folder in _declared_roots(config)]
    roots = [folder for folder in declared if listing.under(folder)]
    roots = roots or _conventional_roots(listing, config)
    for folder in map(config.path, config.pytest_words("pythonpath")):
        if folder != root and listing.under(folder) and not is_incidental(basename(folder)):
            roots.append(folder)
    for folder in map(dirname, django_scripts(listing, root)):
        # Python puts a script's folder on the path, and Django's apps are imported from there.
        is_own = root in roots or is_under(folder, tuple(roots))
        names = folder.removeprefix(root).split("/")
        if is_own and f"{folder}/manage.py" in listing.files and not any(map(is_incidental, names)):
            roots += [] if listing.is_package(folder) else [folder]
    return tuple(dict.fromkeys(folder for folder in roots if folder.isprintable())) or (root,)


def _is_namesake(config: ProjectFiles, path: str) -> bool:
    """Whether a file or folder is called what the project is."""
    name = re.sub(r"[-.]", "_", config.name[0]).lower()
    return basename(path).removesuffix(".py").lower() == name


def _aside(
    listing: ModuleListing, config: ProjectFiles, roots: tuple[str, ...], has_members: bool
) -> tuple[str, ...]:
    """The places whose code is not the project's: examples, scripts, docs and vendored copies."""
    root = config.root
    found = _outside(listing, "", roots)
    if root in roots:
        found += [path for path in listing.modules_in(root) if basename(path) in _ASIDE_FILES]
        named = [
            folder
            for folder in listing.folders_in(root)
            if ASIDE_FOLDER.fullmatch(basename(folder)) and not _is_namesake(config, folder)
        ]
        rest = [path for path in listing.under(root) if not is_under(path, (*found, *named))]
        if not (has_members or any(_looks_like_code(path.removeprefix(root)) for path in rest)):
            # All of the code is in a folder such as scripts/, so that is the project.
            named = [folder for folder in named if re.match(r"\.|doc|example", basename(folder))]
        found += [folder for folder in named if not _is_imported(listing, folder, rest)]
    for folder in roots:
        found += _vendored(listing, folder)
    return tuple(sorted(set(found)))


def _is_imported(listing: ModuleListing, folder: str, others: list[str]) -> bool:
    """Whether a package such as tools/ is really part of the project."""
    return listing.is_package(folder) and any(
        listing.imports(path, folder) for path in others if _looks_like_code(path)
    )


def _looks_like_code(path: str) -> bool:
    parts = path.removesuffix(".py").split("/")
    return parts[-1] != "conftest" and not any(map(TEST_FOLDER.fullmatch, parts))


def _declared_roots(config: ProjectFiles) -> list[str]:
    tool = table(config.pyproject, "tool")
    hatch = table(tool, "hatch", "build", "targets", "wheel") or table(tool, "hatch", "build")
    lines = (line.partition("=") for line in strings(config.setup_cfg, "options", "package_dir"))
    package_folders = {
        **table(config.setup_py, "package_dir"),
        **{package.strip(): folder.strip() for package, _, folder in lines},
        **table(tool, "setuptools", "package-dir"),
    }
    roots = [
        *strings(tool, "setuptools", "packages", "find", "where"),
        *strings(config.setup_cfg, "options.packages.find", "where"),
        *(string(package, "from") or "." for package in items(tool, "poetry", "packages")),
        *(dirname(package.rstrip("/")) for package in strings(hatch, "packages")),
        *strings(hatch, "sources"),
        *strings(tool, "pdm", "build", "package-dir"),
        *strings(tool, "maturin", "python-source"),
        *strings(tool, "uv", "build-backend", "module-root"),
    ]
    for package, folder in package_folders.items():
        inner = package.replace(".", "/")
        if isinstance(folder, str) and join(folder).endswith(inner):
            roots.append(join(folder).removesuffix(inner))
    return roots


def _conventional_roots(listing: ModuleListing, config: ProjectFiles) -> list[str]:
    root = config.root
    packages = [
        folder
        for folder in listing.folders_in(root)
        if listing.is_package(folder) and not is_incidental(basename(folder))
    ]
    if any(_is_namesake(config, path) for path in (*packages, *listing.modules_in(root))):
        return [root]
    for folder in map(config.path, ("src", "lib", "python", "source")):
        if not listing.under(folder):
            continue
        if listing.is_package(folder):
            # A stray src/__init__.py leaves both `import src.thing` and `import thing` in use.
            return [root, folder] if basename(folder) == "src" else [root]
        return [folder] if config.is_packaged and not packages else [folder, root]
    inner = [] if packages else map(config.path, ("backend", "server"))
    return [*(f for f in inner if any(map(listing.is_package, listing.folders_in(f)))), root]


def _outside(listing: ModuleListing, parent: str, roots: tuple[str, ...]) -> list[str]:
    """The files and folders under `parent` that lie in no import root."""
    if parent in roots:
        return []
    found = list(listing.modules_in(parent))
    for folder in listing.folders_in(parent):
        leads_to_code = any(is_under(root, (folder,)) for root in roots)
        found += _outside(listing, folder, roots) if leads_to_code else [folder]
    return found


def _vendored(listing: ModuleListing, parent: str) -> list[str]:
    found = []
    for folder in listing.folders_in(parent):
        is_copy = VENDOR_FOLDER.fullmatch(basename(folder))
        found += [folder] if is_copy else _vendored(listing, folder)
    return found


def _tested_module(test_name: str) -> str:
    return test_name.removeprefix("test_").replace("_test.py", ".py")
