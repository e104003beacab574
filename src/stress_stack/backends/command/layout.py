"""Which files are tests, by the names that projects in any language give them."""

import re
from posixpath import basename, dirname

from stress_stack.backends.config_files import join
from stress_stack.domain.files import Files, Layout, is_under

_TEST_FOLDER = re.compile(r"(?i)t|xt|(?:\w+[._-]|__)?(?:tests?|specs?)(?:__)?|testsuite|testdata")
_TEST_FILE = re.compile(
    r"(?:tests?|spec)[_.-].*|.*[_.-](?:tests?|spec)\.\w+|.*[a-z](?:Tests?|Spec)\.\w+|.*\.(?:t|bats|test)"
)
_ASIDE = re.compile(
    r"(?i)examples?|samples?|demos?|docs?|bench\w*|vendor|third[_-]party|subprojects|node_modules"
    r"|\.\w+|ci"
)
_TOOLS = ("scripts", "script", "tools")
# The files that steer a build tool or a test framework, wherever they are.
BUILD_FILES = (
    *("Makefile", "GNUmakefile", "makefile", "Makefile.am", "configure.ac", "*.mk", "justfile"),
    *("meson.build", "meson_options.txt", "meson.options", "BUILD.bazel", "MODULE.bazel"),
    *("package.json", "ava.config.*", ".taprc", "deno.json", "bunfig.toml"),
    *("*.gemspec", ".rspec", "phpunit.xml*", "*.rockspec", ".proverc", "dist.ini", "*.cabal"),
    *("*.csproj", "*.sln", "*.gradle", "*.gradle.kts", "dune", "*.nimble"),
)


def find_layout(
    files: Files, root: str, suffixes: tuple[str, ...], manifests: tuple[str, ...]
) -> Layout:
    folders, loose, aside = set(), set(), set()
    for path in (path for path in files if not root or is_under(path, (root,))):
        names = path.removeprefix(f"{root}/" if root else "").split("/")
        for depth, name in enumerate(names[:-1], 1):
            if _ASIDE.fullmatch(name) and depth == 1:
                aside.add(join(root, name))
                break
            # Below `lib`, a folder named Test or Spec is mostly a part of the project's own code.
            if _TEST_FOLDER.fullmatch(name) and (depth == 1 or names[0] != "lib"):
                folders.add(join(root, *names[:depth]))
                break
        else:
            if (
                path.endswith(suffixes)
                and _TEST_FILE.fullmatch(basename(path))
                and "lib" not in names
            ):
                loose.add(path)
    tools = tuple(join(root, name) for name in _TOOLS)
    others = (path for path in files if path.endswith(suffixes) and dirname(path) != root)
    if any(not is_under(path, (*tools, *folders, *aside)) for path in others):
        aside.update(tools)
    outside = {path for path in files if root and not is_under(path, (root,))}
    return Layout(
        suffixes,
        root,
        import_roots=(root,),
        test_folders=tuple(sorted(folders)),
        test_files=tuple(sorted(loose)),
        aside=tuple(sorted(aside.union(path for path in outside if path.endswith(suffixes)))),
        runner_paths=tuple(join(root, name) for name in manifests),
    )
