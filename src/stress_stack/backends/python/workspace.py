"""The other Python packages in a repository that a project is made of, or depends on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import basename, dirname

from packaging.utils import canonicalize_name

from stress_stack.backends.config_files import Table, join, string, strings, table
from stress_stack.backends.python.module_listing import ModuleListing, is_incidental
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.domain.files import Files, folders_above, is_under

_DEPTH = 3
_FILE_ADDRESS = re.compile(r"(?:\{root:uri\}|file:/*\$\{PROJECT_ROOT\})/([^\s#;\[]+)")
_FOLDER_LINE = re.compile(r"(?m)^(?:(?:-e|--editable)[ =]*(?:file:)?|(?=\.))([\w./-]+)")
_REQUIREMENT_FILES = tuple(
    form.format(purpose)
    for purpose in ("base", "dev", "test", "tests")
    for form in ("requirements-{}.txt", "requirements_{}.txt", "requirements/{}.txt")
)
_COMPILING_BACKEND = re.compile(r"mesonpy|scikit_build|maturin")


@dataclass(frozen=True)
class LocalPackages:
    """Folders, from the tree's root. Both kinds are imported from the tree."""

    members: tuple[str, ...]
    """Packages inside the project's folder. Their code and tests count as the project's."""
    siblings: tuple[str, ...]
    """Packages that it only uses."""


def local_packages(listing: ModuleListing, root: str) -> LocalPackages:
    files = listing.files
    enclosing = enclosing_workspace(files, root)
    gathered = [] if enclosing is None else _workspace_members(listing, enclosing)
    # A release of a compiled package serves better than its source, which may not build here.
    nearby = [f for f in packaged_folders(listing, "") if not _is_compiled(ProjectFiles(files, f))]
    named = {_name(files, folder): folder for folder in ("", *nearby, *gathered)}
    declared = _workspace_members(listing, root)
    found = [root, *(folder for folder in declared if _is_member(files, folder, root))]
    named |= {_name(files, folder): folder for folder in declared}
    named.pop("", None)
    for folder in found:
        config = ProjectFiles(files, folder)
        needed = [named[name] for name in _required_names(config) if name in named]
        needed += [path for path in _required_folders(config) if _is_project(listing, path)]
        found += [path for path in dict.fromkeys(needed) if path not in found]
    members = sorted(folder for folder in found[1:] if _is_member(files, folder, root))
    return LocalPackages(tuple(members), tuple(sorted(set(found[1:]) - set(members))))


def enclosing_workspace(files: Files, root: str) -> str | None:
    """The folder of the uv workspace that has this project as a member, and holds its lock."""
    above = sorted(folders_above([root]) - {root}, key=len, reverse=True)
    return next((folder for folder in above if _lists(ProjectFiles(files, folder), root)), None)


def packaged_folders(listing: ModuleListing, parent: str, depth: int = _DEPTH) -> tuple[str, ...]:
    """The outermost folders below `parent` that hold a project, other than an example."""
    found: list[str] = []
    for folder in listing.folders_in(parent) if depth else ():
        if is_incidental(basename(folder)) or listing.is_package(folder):
            continue
        config = ProjectFiles(listing.files, folder)
        if config.is_packaged or config.is_workspace:
            found.append(folder)
        else:
            found += packaged_folders(listing, folder, depth - 1)
    return tuple(found)


def is_inside(folder: str, root: str) -> bool:
    return folder != root and (not root or is_under(folder, (root,)))


def _name(files: Files, folder: str) -> str:
    return canonicalize_name(ProjectFiles(files, folder).name[0])


def _is_project(listing: ModuleListing, folder: str) -> bool:
    return bool(listing.under(folder)) and ProjectFiles(listing.files, folder).is_packaged


def _is_compiled(config: ProjectFiles) -> bool:
    return bool(
        _COMPILING_BACKEND.search(string(config.pyproject, "build-system", "build-backend"))
    )


def _is_member(files: Files, folder: str, root: str) -> bool:
    return (
        is_inside(folder, root)
        and not any(map(is_incidental, folder.removeprefix(root).split("/")))
        and not _is_compiled(ProjectFiles(files, folder))
    )


def _workspace_members(listing: ModuleListing, root: str) -> list[str]:
    config = ProjectFiles(listing.files, root)
    if not config.is_workspace:
        return []
    folders = (dirname(path) for path in listing.files if basename(path) == "pyproject.toml")
    return sorted(f for f in folders if _lists(config, f) and _is_project(listing, f))


def _lists(workspace: ProjectFiles, folder: str) -> bool:
    def matches(key: str) -> bool:
        globs = map(workspace.path, strings(workspace.pyproject, "tool", "uv", "workspace", key))
        return any(
            fnmatchcase(folder, glob) and ("**" in glob or glob.count("/") == folder.count("/"))
            for glob in globs
        )

    return folder != workspace.root and matches("members") and not matches("exclude")


def _requirement_texts(config: ProjectFiles) -> list[str]:
    project = table(config.pyproject, "project")
    lists = [
        table(project, "optional-dependencies"),
        table(config.pyproject, "dependency-groups"),
        table(config.pyproject, "tool", "pdm", "dev-dependencies"),
        table(config.setup_py, "extras_require"),
        table(config.setup_cfg, "options.extras_require"),
    ]
    return [
        *strings(project, "dependencies"),
        *strings(config.pyproject, "tool", "uv", "dev-dependencies"),
        *strings(config.setup_py, "install_requires"),
        *strings(config.setup_cfg, "options", "install_requires"),
        *(text for named in lists for name in named for text in strings(named, name)),
    ]


def _requirement_tables(config: ProjectFiles) -> list[Table]:
    """Those that have a key for each package, as Poetry's do."""
    poetry, pipfile = table(config.pyproject, "tool", "poetry"), config.toml("Pipfile")
    return [
        table(poetry, "dependencies"),
        table(poetry, "dev-dependencies"),
        *(table(group, "dependencies") for group in table(poetry, "group").values()),
        table(config.pyproject, "tool", "uv", "sources"),
        table(pipfile, "packages"),
        table(pipfile, "dev-packages"),
    ]


def _required_names(config: ProjectFiles) -> list[str]:
    names = [re.split(r"[^\w.-]", text)[0] for text in _requirement_texts(config)]
    names += [name for entries in _requirement_tables(config) for name in entries]
    return list(map(canonicalize_name, names))


def _required_folders(config: ProjectFiles) -> Iterator[str]:
    entries = (entry for entries in _requirement_tables(config) for entry in entries.values())
    paths = [string(entry, "path") for entry in entries]
    paths += _FILE_ADDRESS.findall(" ".join(_requirement_texts(config)))
    for name in ("requirements.txt", "dev-requirements.txt", *_REQUIREMENT_FILES):
        paths += _FOLDER_LINE.findall(config.text(name))
    return (join(config.root, path) for path in paths if path)
