"""The project's folder, the folders that its code is imported from, and what lies aside."""

import re
from posixpath import basename, dirname

from stress_stack.backends.python.documents import (
    Documents,
    items,
    join,
    string,
    strings,
    table,
)
from stress_stack.backends.python.layout.listing import Listing
from stress_stack.domain.files import is_under

TEST_FOLDER = re.compile(
    r"_?(tests?|testing|testsuite|unittests?|specs?|.+[_-]tests?|tests?[_-].+)", re.IGNORECASE
)
VENDOR_FOLDER = re.compile(r"_?(vendor(ed)?|third_?party|extern)|node_modules|site-packages")
_ASIDE_FOLDER = re.compile(
    r"\..*|docs?(_src)?|documentation|examples?|samples?|demos?|tutorials?|notebooks"
    r"|(asv_)?bench(marks?|marking)?|perf|profiling|fuzz(ing)?|scripts?|tools|bin|ci|misc|extras?"
    r"|contrib|build|dist|packaging|debian|venv|env",
    re.IGNORECASE,
)
_ASIDE_FILES = frozenset(
    {"setup.py", "noxfile.py", "toxfile.py", "fabfile.py", "dodo.py", "pavement.py", "manage.py"}
    | {"versioneer.py", "ez_setup.py", "distribute_setup.py", "hatch_build.py", "pdm_build.py"}
    | {"runtests.py", "run_tests.py"}
)
_SIGNS_OF_A_PROJECT = ("requirements.txt", "pytest.ini", "tox.ini", "Pipfile", "conftest.py")


def project_root(listing: Listing) -> str:
    if Documents(listing.files, "").is_packaged and not _is_workspace(listing):
        return ""
    code = [path for path in listing.modules if not _is_incidental(path.partition("/")[0])]
    packaged = _packaged_folders(listing, "", depth=3)
    if 2 * sum(is_under(path, packaged) for path in code) > len(code):
        return max(packaged, key=lambda folder: len(listing.under(folder)))
    for folder in listing.folders_in(""):
        if (
            len(listing.under(folder)) == len(listing.modules)
            and not listing.is_package(folder)
            and not _is_incidental(basename(folder))
            and any(f"{folder}/{sign}" in listing.files for sign in _SIGNS_OF_A_PROJECT)
        ):
            return folder
    return ""


def import_roots(listing: Listing, documents: Documents) -> tuple[str, ...]:
    root = documents.root
    declared = [documents.path(folder) for folder in _declared_roots(documents)]
    roots = [folder for folder in declared if listing.under(folder)]
    roots = roots or _conventional_roots(listing, documents)
    for folder in map(documents.path, documents.pytest_words("pythonpath")):
        if folder != root and listing.under(folder) and not _is_incidental(basename(folder)):
            roots.append(folder)
    return tuple(dict.fromkeys(folder for folder in roots if folder.isprintable())) or (root,)


def is_namesake(documents: Documents, path: str) -> bool:
    """Whether a file or folder is called what the project is."""
    name = re.sub(r"[-.]", "_", documents.name[0]).lower()
    return basename(path).removesuffix(".py").lower() == name


def aside(listing: Listing, documents: Documents, roots: tuple[str, ...]) -> tuple[str, ...]:
    root = documents.root
    found = _outside(listing, "", roots)
    if root in roots:
        found += [path for path in listing.modules_in(root) if basename(path) in _ASIDE_FILES]
        named = [
            folder
            for folder in listing.folders_in(root)
            if _ASIDE_FOLDER.fullmatch(basename(folder)) and not is_namesake(documents, folder)
        ]
        rest = [path for path in listing.under(root) if not is_under(path, (*found, *named))]
        if not any(_looks_like_code(path.removeprefix(root)) for path in rest):
            # All of the code is in a folder such as scripts/, so that is the project.
            named = [folder for folder in named if re.match(r"\.|doc|example", basename(folder))]
        found += [folder for folder in named if not _is_imported(listing, folder, rest)]
    for folder in roots:
        found += _vendored(listing, folder)
    return tuple(sorted(set(found)))


def _is_imported(listing: Listing, folder: str, others: list[str]) -> bool:
    """Whether a package such as tools/ is really part of the project."""
    return listing.is_package(folder) and any(
        listing.imports(path, folder) for path in others if _looks_like_code(path)
    )


def _looks_like_code(path: str) -> bool:
    parts = path.removesuffix(".py").split("/")
    return parts[-1] != "conftest" and not any(map(TEST_FOLDER.fullmatch, parts))


def _is_incidental(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (_ASIDE_FOLDER, TEST_FOLDER, VENDOR_FOLDER))


def _is_workspace(listing: Listing) -> bool:
    """Whether the top only gathers projects, and has no code of its own."""
    if not table(Documents(listing.files, "").pyproject, "tool", "uv", "workspace"):
        return False
    members = _packaged_folders(listing, "", depth=3)
    return all(
        is_under(path, members) or _is_incidental(path.partition("/")[0]) or path in _ASIDE_FILES
        for path in listing.modules
    )


def _packaged_folders(listing: Listing, parent: str, depth: int) -> tuple[str, ...]:
    found: list[str] = []
    for folder in listing.folders_in(parent) if depth else ():
        if _is_incidental(basename(folder)) or listing.is_package(folder):
            continue
        if Documents(listing.files, folder).is_packaged:
            found.append(folder)
        else:
            found += _packaged_folders(listing, folder, depth - 1)
    return tuple(found)


def _declared_roots(documents: Documents) -> list[str]:
    tool = table(documents.pyproject, "tool")
    hatch = table(tool, "hatch", "build", "targets", "wheel") or table(tool, "hatch", "build")
    lines = (line.partition("=") for line in strings(documents.setup_cfg, "options", "package_dir"))
    package_folders = {
        **table(documents.setup_py, "package_dir"),
        **{package.strip(): folder.strip() for package, _, folder in lines},
        **table(tool, "setuptools", "package-dir"),
    }
    roots = [
        *strings(tool, "setuptools", "packages", "find", "where"),
        *strings(documents.setup_cfg, "options.packages.find", "where"),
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


def _conventional_roots(listing: Listing, documents: Documents) -> list[str]:
    root = documents.root
    packages = [
        folder
        for folder in listing.folders_in(root)
        if listing.is_package(folder) and not _is_incidental(basename(folder))
    ]
    if any(is_namesake(documents, path) for path in (*packages, *listing.modules_in(root))):
        return [root]
    for folder in map(documents.path, ("src", "lib", "python", "source")):
        if not listing.under(folder):
            continue
        if listing.is_package(folder):
            # A stray src/__init__.py leaves both `import src.thing` and `import thing` in use.
            return [root, folder] if basename(folder) == "src" else [root]
        return [folder] if documents.is_packaged and not packages else [folder, root]
    return [root]


def _outside(listing: Listing, parent: str, roots: tuple[str, ...]) -> list[str]:
    if parent in roots:
        return []
    found = list(listing.modules_in(parent))
    for folder in listing.folders_in(parent):
        leads_to_code = any(is_under(root, (folder,)) for root in roots)
        found += _outside(listing, folder, roots) if leads_to_code else [folder]
    return found


def _vendored(listing: Listing, parent: str) -> list[str]:
    found = []
    for folder in listing.folders_in(parent):
        is_copy = VENDOR_FOLDER.fullmatch(basename(folder))
        found += [folder] if is_copy else _vendored(listing, folder)
    return found
