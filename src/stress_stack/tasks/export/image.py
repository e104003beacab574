"""The image of an exported task: its environment, and its input as a git checkout.

The checkout has one commit, whose id is the same everywhere. No layer holds any of the answer.
"""

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Mapping

from stress_stack.environment.shipped_dockerfiles import (
    DOCKERFILE,
    RECIPE_FOLDER,
    project_dockerfile,
)
from stress_stack.sandbox.process import PROJECT, TREE
from stress_stack.sandbox.process_setup import USER
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.export.source import TaskToExport

BUILD_SCRIPT = "build.sh"
_BUILD = """\
#!/bin/sh
# Builds the images that the tasks name. Any arguments are passed to each `docker build`.
set -eu
here=$(dirname "$0")
"""
_BRANCH = "refs/heads/main"
VERBATIM = b"* -text -eol -crlf -ident -filter -working-tree-encoding !diff\n"
"""As .git/info/attributes, this outranks every conversion that the tree asks for."""

_SIGNATURE = b"stress-stack <tasks@stress-stack.invalid> 946684800 +0000"
_MESSAGE = b"The task's input\n"
_BINARY_PROBE = 8000
_SETUP = "setup"
_TOOLS = f"{RECIPE_FOLDER}/tools.sh"
# This joins the recipe, because only the recipe is run with the build's certificates and proxies.
_INSTALL_TOOLS = b"""\
#!/bin/sh
set -eu
for program in git python3; do
    command -v $program >/dev/null && continue
    apt-get update -qq
    apt-get install -qq -y --no-install-recommends $program
done
# An agent that works through a terminal, as Harbor's own does, can't install this offline.
if ! command -v tmux >/dev/null; then
    apt-get update -qq && apt-get install -qq -y --no-install-recommends tmux || true
fi
exec sh -e "$(dirname "$0")/task-tools.sh"
"""
_CHECKOUT = """
COPY input /tmp/input
RUN set -e; umask 022; chmod -R a+rX {project}; \\
    git config --system --add safe.directory {tree}; \\
    git init --quiet; \\
    git symbolic-ref HEAD {branch}; \\
    git config user.name {user}; \\
    git config user.email {user}@localhost; \\
    git config diff.legacy.textconv 'iconv -f latin1 -t utf-8'; \\
    mkdir -p .git/info; \\
    cat /tmp/input/attributes > .git/info/attributes; \\
    cat /tmp/input/exclude > .git/info/exclude; \\
    git fast-import --quiet < /tmp/input/commit.fi; \\
    test "$(git rev-parse HEAD)" = {commit}; \\
    git reset --quiet --hard; \\
    rm -r /tmp/input; \\
    chown -hR {user}:{user} {tree}
"""


def build_context(task: TaskToExport, steps: str, files: dict[str, Edit]) -> Tree:
    """`steps` end the Dockerfile, and may copy `files`."""
    checkout = _CHECKOUT.format(
        project=PROJECT, tree=TREE, branch=_BRANCH, user=USER, commit=commit_id(task.input)
    )
    dockerfile = project_dockerfile(task.base_image, _SETUP) + checkout + steps
    setup = task.environment.edit(
        {
            DOCKERFILE: None,
            _TOOLS: _INSTALL_TOOLS,
            f"{RECIPE_FOLDER}/task-tools.sh": task.environment.get(_TOOLS, b""),
        }
    )
    return Tree.of(
        setup.objects,
        {
            DOCKERFILE: dockerfile.encode(),
            _SETUP: setup,
            "input/commit.fi": _fast_import_stream(task.input),
            "input/attributes": _attributes(task.input),
            "input/exclude": _excluded(task),
            **files,
        },
    )


def image_name(prefix: str, task_id: str, context: Tree) -> str:
    """Its tag is a digest of all that it is built from, so a stale image is never taken for it."""
    name = "-".join(re.findall(r"[a-z0-9]+", task_id.lower()))
    return f"{prefix}/{name}:{context.digest[:12]}"


def build_script(folders: Mapping[str, str]) -> str:
    """`folders` has each image's build context, from the script's own folder."""
    builds = (
        f'docker build "$@" --tag {image} "$here"/{shlex.quote(folder)}\n'
        for image, folder in folders.items()
    )
    return _BUILD + "".join(builds)


def commit_id(tree: Tree) -> str:
    fields = (tree.digest.encode(), _SIGNATURE, _SIGNATURE, _MESSAGE)
    body = b"tree %s\nauthor %s\ncommitter %s\n\n%s" % fields
    return hashlib.sha1(b"commit %d\0%s" % (len(body), body), usedforsecurity=False).hexdigest()


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _excluded(task: TaskToExport) -> bytes:
    """For .git/info/exclude: what a solver's tools make, so that `git add -A` passes over it."""
    names = {glob.partition("/")[0] for glob in task.grading.made_folders} - {"*"}
    folders = sorted(posixpath.join(task.request.folder, name) for name in names)
    new = (f"/{folder}/\n" for folder in folders if not task.input.folder(folder).entries)
    return os.fsencode("".join(["__pycache__/\n", *new]))


def _fast_import_stream(tree: Tree) -> bytes:
    """The tree as one plain file, so that no ignore rule, link or umask can alter it on the way."""
    parts = [b"commit %s\ncommitter %s\n" % (_BRANCH.encode(), _SIGNATURE), _data(_MESSAGE)]
    for path, entry in tree.entries.items():
        parts.append(b"M %s inline %s\n" % (entry.mode.encode(), _quoted(path)))
        parts.append(_data(tree.objects.get(entry.digest)))
    return b"".join(parts)


def _attributes(tree: Tree) -> bytes:
    """Harnesses decode `git diff` as UTF-8, so other text is shown through the driver `legacy`."""
    legacy = (path for path in tree if _is_legacy_text(tree[path]))
    patterns = ("/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path) for path in legacy)
    return VERBATIM + b"".join(_quoted(pattern) + b" diff=legacy\n" for pattern in patterns)


def _is_legacy_text(content: bytes) -> bool:
    return b"\0" not in content[:_BINARY_PROBE] and not is_utf8(content)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    unsafe = rb'[^ -~]|["\\]'
    return b'"%s"' % re.sub(unsafe, lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
