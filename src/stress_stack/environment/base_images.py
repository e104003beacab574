# FORWARD to stress_stack.environment.sandboxes
# ruff: noqa
# fmt: off
from stress_stack.environment.sandboxes import _VERSIONED as _VERSIONED  # FORWARD
from stress_stack.environment.sandboxes import toolchain_request as toolchain_request  # FORWARD
from stress_stack.environment.sandboxes import validating_image as validating_image  # FORWARD
from stress_stack.environment.sandboxes import _series as _series  # FORWARD
from stress_stack.environment.sandboxes import _refuse as _refuse  # FORWARD
