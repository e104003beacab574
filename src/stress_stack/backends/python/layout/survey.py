"""The layout of one tree."""

from posixpath import basename

from stress_stack.backends.python.documents import Documents, join
from stress_stack.backends.python.layout import roots
from stress_stack.backends.python.layout.listing import Listing
from stress_stack.backends.python.layout.suite import Suite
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


def survey(files: Files, root: str | None) -> Layout:
    listing = Listing(files)
    documents = Documents(files, roots.project_root(listing) if root is None else join(root))
    import_roots = roots.import_roots(listing, documents)
    aside = roots.aside(listing, documents, import_roots)
    suite = Suite(listing, documents, aside)
    tests = (*suite.folders, *suite.files)
    # Pytest looks above the tests, and Python on its path, to which each conftest.py may add.
    searched = (*import_roots, *map(documents.path, documents.pytest_words("pythonpath")))
    plugins = (path for path in listing.modules if basename(path) == "conftest.py")
    places = [*tests, *plugins, *(f"{folder}/" for folder in (documents.root, *searched))]
    return Layout(
        source_suffixes=(".py",),
        root=documents.root,
        suite_paths=suite.paths,
        import_roots=import_roots,
        test_folders=suite.folders,
        test_files=suite.files,
        runner_names=_RUNNER_NAMES,
        aside=tuple(place for place in aside if not is_under(place, tests)),
        settings_names=_SETTINGS_NAMES,
        settings_folders=tuple(sorted(folders_above(place.lstrip("/") for place in places))),
    )
