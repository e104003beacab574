"""The recipe that runs `stages.deps.install`.

The command gets a skeleton of the tree, in which the code, the tests and the docs are empty files.
So nothing that it copies or compiles can hold a task's answer. What it adds to the tree and to the
home folder is kept in the environment, and put back before each run of the tests.
"""

import re
import shlex
from collections.abc import Collection
from importlib import resources
from posixpath import basename

from stress_stack.backends.build_tool import LockContext, TestCommand
from stress_stack.backends.recipes import bare_recipe
from stress_stack.domain.errors import BuildError, BuildLimitError, DownloadError
from stress_stack.domain.files import Layout, Role
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import ENVIRONMENT, OUTPUTS
from stress_stack.store.trees import Edit, Entry, Mode, Tree

SET_UP = f"""\
if [ -f {ENVIRONMENT}/variables.sh ]; then
    . {ENVIRONMENT}/variables.sh
    cp -RPn {ENVIRONMENT}/added/. "$tree" 2> /dev/null
    cp -Rsn {ENVIRONMENT}/home/. "$HOME" 2> /dev/null
fi
"""
"""Shell commands that give a sandbox what the install left. They need `$tree`."""
_SKELETON = "skeleton"
_LARGEST_FILE = 2**21
_VERSION_FILE = re.compile(r"(?i)_*version_*(\.\w+)?")
_COPY_LOCKS = (
    f"cd {ENVIRONMENT}/added && find . -maxdepth 3 -name node_modules -prune -o -type f "
    r"\( -name '*.lock' -o -name '*-lock.*' -o -name '*.snapshot' -o -name Manifest.toml \) "
    f"-exec cp --parents {{}} {OUTPUTS} ';'"
)


def install(
    context: LockContext, tree: Tree, layout: Layout, command: TestCommand, tools: str
) -> tuple[Tree, tuple[str, ...]]:
    """The recipe, and notes. A lock file that the command writes goes into the recipe."""
    if not command.install:
        return context.tree(bare_recipe(tools)), ()
    scripts = resources.files(f"{__package__}.scripts")
    files: dict[str, Edit] = {
        name: (scripts / name).read_bytes() for name in ("install.sh", "variables.sh", "keep.py")
    }
    files["tools.sh"] = tools.encode()
    files["command.sh"] = f"cd ./{shlex.quote(layout.root)}\n{command.install}\n".encode()
    recipe = context.tree(files).edit({_SKELETON: _skeleton(tree, layout, ())})
    try:
        locks = _new_locks(context, recipe)
    except (DownloadError, BuildLimitError):
        raise
    except BuildError:
        if not (named := _named_by_manifests(tree, layout)):
            raise
        recipe = recipe.edit({_SKELETON: _skeleton(tree, layout, named)})
        locks = _new_locks(context, recipe)
    pins = {f"locks/{path}": entry for path, entry in locks.entries.items()}
    is_locked = pins or any(re.search(r"[.-]lock\b|\.snapshot$", basename(path)) for path in tree)
    note = (
        "The install has no lock file, so it is only as repeatable as the versions that it names."
    )
    return recipe.edit(pins), () if is_locked else (note,)


def _new_locks(context: LockContext, recipe: Tree) -> Tree:
    argv = ("sh", "-c", _COPY_LOCKS)
    return context.run_tool("read the install's lock files", argv, context.tree({}), recipe).outputs


def _skeleton(tree: Tree, layout: Layout, whole: Collection[str]) -> Tree:
    empty = Entry(Mode.FILE, tree.objects.put(b""))

    def is_kept(path: str) -> bool:
        role = layout.role(path)
        if role is Role.SOURCE:
            return path in whole or _VERSION_FILE.fullmatch(basename(path)) is not None
        is_code = role is Role.OTHER and path in layout.generated
        is_data = role in (Role.RUNNER, Role.OTHER) and not is_code
        return is_data and len(tree[path]) <= _LARGEST_FILE

    return tree.edit({path: empty for path in tree if not is_kept(path)} | {".skeleton": empty})


def _named_by_manifests(tree: Tree, layout: Layout) -> set[str]:
    """A manifest may load a source file, as a gemspec does to learn the version."""
    text = "\n".join(decode(tree[path]) for path in tree if layout.role(path) is Role.RUNNER)
    names = set(re.findall(r"""[\w.-]+(?=["'])""", text))
    sources = (path for path in tree if layout.role(path) is Role.SOURCE)
    return {p for p in sources if {basename(p), basename(p).rpartition(".")[0]} & names}
