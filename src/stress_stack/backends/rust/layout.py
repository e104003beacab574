"""Which files of a Cargo project are its source, its tests and its build settings."""

import posixpath
from collections.abc import Iterator

from stress_stack.backends.rust.manifests import (
    MANIFEST,
    Manifest,
    manifest_folders,
    members,
)
from stress_stack.backends.rust.runner.parser import RustModule, modules, needs_test, to_text
from stress_stack.domain.files import Files, Layout, folders_above, folders_beside, is_under

_SETTINGS = (MANIFEST, "Cargo.lock", ".cargo", "rust-toolchain", "rust-toolchain.toml")
_DATA_FOLDERS = ("tests", "testdata", "test_data", "test-data", "fixtures")
_NOT_THE_PRODUCT = ("examples", "benches", "target", "vendor")


def find_layout(files: Files, root: str) -> Layout:
    packages = members(files, root) or [Manifest(root, {})]
    own = {package.folder for package in packages}
    code: set[str] = set()
    tests: set[str] = set()
    for package in packages:
        for module in _modules(files, _code_roots(files, package)):
            (tests if needs_test(module.attributes) else code).add(module.path)
        tests.update(module.path for module in _modules(files, package.target_paths("test")))
    folders = [package.path("tests") for package in packages]
    folders += _present(files, [p.path(name) for p in packages for name in _DATA_FOLDERS])
    folders += [posixpath.dirname(path) for path in files if path.endswith(".snap")]
    # A folder is restored whole, so one with any of the project's code in it can't be the tests'.
    folders = [f for f in dict.fromkeys(folders) if not any(is_under(path, (f,)) for path in code)]
    others = [f for f in manifest_folders(files) if f and f not in own and f != root]
    others += [package.path(name) for package in packages for name in _NOT_THE_PRODUCT]
    others += [
        path for path in files if path.endswith(".rs") and root and not is_under(path, (root,))
    ]
    return Layout(
        (".rs",),
        root,
        test_folders=tuple(folders),
        test_files=tuple(sorted(p for p in tests - code if not is_under(p, tuple(folders)))),
        aside=tuple(
            place
            for place in _present(files, sorted(set(others)))
            if not any(is_under(path, (place,)) for path in code)
        ),
        runner_paths=tuple(
            sorted({p for package in packages for p in _build_script_files(files, package)} - code)
        ),
        settings_names=_SETTINGS,
        settings_folders=tuple(
            sorted(
                folders_above(path for path in files if path.endswith(".rs"))
                | folders_beside(own - {root})
                | own
                | {root}
            )
        ),
    )


def build_script(package: Manifest) -> str:
    named = package.package.get("build")
    return package.path(named if isinstance(named, str) else "build.rs")


def _build_script_files(files: Files, package: Manifest) -> list[str]:
    """Lists the script even if it is absent: one that a solver added would run in the build."""
    script = build_script(package)
    return [script, *(module.path for module in _modules(files, [script]))]


def _code_roots(files: Files, package: Manifest) -> list[str]:
    programs = (package.path("src/bin"),)
    usual = [package.path("src/lib.rs"), package.path("src/main.rs")]
    usual += [path for path in files if path.endswith(".rs") and is_under(path, programs)]
    return [*usual, *package.target_paths("lib"), *package.target_paths("bin")]


def _modules(files: Files, roots: list[str]) -> Iterator[RustModule]:
    for root in dict.fromkeys(roots):
        found = modules(root, lambda path: to_text(files[path]) if path in files else None)
        yield from (module for module in found if module.is_file)


def _present(files: Files, places: list[str]) -> list[str]:
    return [place for place in places if any(is_under(path, (place,)) for path in files)]
