# FORWARD to stress_stack.environment.dockerfiles
# ruff: noqa
# fmt: off
from stress_stack.environment.dockerfiles import DOCKERFILE as DOCKERFILE  # FORWARD
from stress_stack.environment.dockerfiles import ENVIRONMENT_FOLDER as ENVIRONMENT_FOLDER  # FORWARD
from stress_stack.environment.dockerfiles import RECIPE_FOLDER as RECIPE_FOLDER  # FORWARD
from stress_stack.environment.dockerfiles import PROJECT_FOLDER as PROJECT_FOLDER  # FORWARD
from stress_stack.environment.dockerfiles import _IGNORE as _IGNORE  # FORWARD
from stress_stack.environment.dockerfiles import _COPY_TREE as _COPY_TREE  # FORWARD
from stress_stack.environment.dockerfiles import _RUN_TESTS as _RUN_TESTS  # FORWARD
from stress_stack.environment.dockerfiles import environment_files as environment_files  # FORWARD
from stress_stack.environment.dockerfiles import project_dockerfile as project_dockerfile  # FORWARD
from stress_stack.environment.dockerfiles import task_dockerfile as task_dockerfile  # FORWARD
from stress_stack.environment.dockerfiles import containerised as containerised  # FORWARD
from stress_stack.environment.dockerfiles import WritesDockerfile as WritesDockerfile  # FORWARD
