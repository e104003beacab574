# FORWARD to stress_stack.sandbox.backend_choice
# ruff: noqa
# fmt: off
from stress_stack.sandbox.backend_choice import _SOCKETS as _SOCKETS  # FORWARD
from stress_stack.sandbox.backend_choice import open_sandbox as open_sandbox  # FORWARD
from stress_stack.sandbox.backend_choice import _docker as _docker  # FORWARD
