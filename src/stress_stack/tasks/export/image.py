"""The build context of a task's environment with its input, and nothing of its answer."""

import os
import posixpath

from stress_stack.environment.image import (
    DOCKERFILE,
    RECIPE_FOLDER,
    project_dockerfile,
)
from stress_stack.sandbox.inside import USER
from stress_stack.sandbox.process import PROJECT, TREE
from stress_stack.store.trees import Edit, Tree
from stress_stack.tasks.export.checkout import BRANCH, attributes, commit_id, fast_import_stream
from stress_stack.tasks.export.source import Source
from stress_stack.tasks.solution import made_folders

_SETUP = "setup"
_TOOLS = f"{RECIPE_FOLDER}/tools.sh"
# Part of the recipe, because only that is run with the build's certificates and proxies.
_NEEDS = b"""\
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


def build_context(source: Source, steps: str, files: dict[str, Edit]) -> Tree:
    """`steps` end the Dockerfile, and may copy `files`."""
    checkout = _CHECKOUT.format(
        project=PROJECT, tree=TREE, branch=BRANCH, user=USER, commit=commit_id(source.input)
    )
    dockerfile = project_dockerfile(source.base_image, _SETUP) + checkout + steps
    setup = source.environment.edit(
        {
            DOCKERFILE: None,
            _TOOLS: _NEEDS,
            f"{RECIPE_FOLDER}/task-tools.sh": source.environment.get(_TOOLS, b""),
        }
    )
    return Tree.of(
        setup.objects,
        {
            DOCKERFILE: dockerfile.encode(),
            _SETUP: setup,
            "input/commit.fi": fast_import_stream(source.input),
            "input/attributes": attributes(source.input),
            "input/exclude": _excluded(source),
            **files,
        },
    )


def _excluded(source: Source) -> bytes:
    """What a solver's tools make in the project's folder, so that `git add -A` passes over it."""
    names = {glob.partition("/")[0] for glob in made_folders(source.record.language)} - {"*"}
    folders = sorted(posixpath.join(source.request.folder, name) for name in names)
    new = (f"/{folder}/\n" for folder in folders if not source.input.folder(folder).entries)
    return os.fsencode("".join(["__pycache__/\n", *new]))
