# FORWARD to stress_stack.backends.python.toolchain
# ruff: noqa
# fmt: off
from stress_stack.backends.python.toolchain import _QUESTION as _QUESTION  # FORWARD
from stress_stack.backends.python.toolchain import _FIRST_ON_BOOKWORM as _FIRST_ON_BOOKWORM  # FORWARD
from stress_stack.backends.python.toolchain import find_python as find_python  # FORWARD
from stress_stack.backends.python.toolchain import _candidates as _candidates  # FORWARD
from stress_stack.backends.python.toolchain import _numbers as _numbers  # FORWARD
from stress_stack.backends.python.toolchain import _examine as _examine  # FORWARD
