"""Dockerfiles that need no stress-stack, with the files that they copy."""

from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.environment.run_tests import TestEnvironment
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.dockerfile import STAGE, environment_dockerfile
from stress_stack.sandbox.process import PROJECT, TREE, VERIFIER
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree

DOCKERFILE = "Dockerfile"
ENVIRONMENT_FOLDER = ".environment"
RECIPE_FOLDER = "recipe"
PROJECT_FOLDER = "project"
_IGNORE = ".dockerignore"
_COPY_TREE = f"COPY --chown={process_setup.USER}"
_RUN_TESTS = f'USER {process_setup.USER}\nCMD ["sh", "{VERIFIER}/run.sh"]'


def environment_files(objects: Objects, environment: TestEnvironment) -> dict[str, Edit]:
    layer = Tree(objects, environment.project_layer)
    return {
        RECIPE_FOLDER: Tree(objects, environment.recipe.files),
        # A tree can't hold an empty folder, and COPY refuses a missing one.
        PROJECT_FOLDER: layer if layer.entries else layer.edit({".keep": b""}),
    }


def project_dockerfile(image: str, folder: str) -> str:
    """A Dockerfile up to the stage `project`. Its context has `environment_files` in `folder`."""
    environment = environment_dockerfile(image, f"{folder}/{RECIPE_FOLDER}")
    return f"{environment}\nFROM {STAGE} AS project\nCOPY {folder}/{PROJECT_FOLDER} {PROJECT}\n"


def task_dockerfile(image: str, folder: str) -> str:
    return f"""\
# From the task's folder:  docker build -f {folder}/{DOCKERFILE} --target solver .
# Run it with --network=none, or a solver can download the project's later release.
# The target `grader` adds the verifier, and runs it on whatever is then in {TREE}.
{project_dockerfile(image, folder)}{_COPY_TREE} input {TREE}

FROM project AS grader
COPY verifier {VERIFIER}
{_RUN_TESTS}

FROM project AS solver
"""


def containerised(
    tree: Tree, environment: TestEnvironment, request: RunRequest, verified: bool
) -> Tree:
    """`tree` with a Dockerfile whose image runs `request`.

    One that it had is kept as `.original`.
    """
    objects = tree.objects
    standing = "built, and its tests passed" if verified else "unverified: it has not been built"
    dockerfile = f"""\
# This image is {standing}.
#   docker build -t project . && docker run --rm --network=none --cap-drop=ALL project
{project_dockerfile(environment.recipe.toolchain.image, ENVIRONMENT_FOLDER)}
FROM project AS verify
LABEL stress-stack.verified={str(verified).lower()}
COPY {ENVIRONMENT_FOLDER}/verifier {VERIFIER}
{_COPY_TREE} . {TREE}
{_RUN_TESTS}
"""
    files = {
        **environment_files(objects, environment),
        "verifier": environment.verifier(objects, request, None),
    }
    edits: dict[str, Edit] = {
        f"{name}.original": tree.entries.get(name) for name in (DOCKERFILE, _IGNORE)
    }
    kept = tree.edit({name: entry for name, entry in edits.items() if entry})
    return kept.edit(
        {
            DOCKERFILE: dockerfile.encode(),
            _IGNORE: b".git\n**/__pycache__\n",
            ENVIRONMENT_FOLDER: Tree.of(objects, files),
        }
    )
