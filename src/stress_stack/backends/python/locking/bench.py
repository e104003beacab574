# FORWARD to stress_stack.backends.python.lock.recipes
# ruff: noqa
# fmt: off
from stress_stack.backends.python.lock.recipes import LockSandbox as LockSandbox  # FORWARD
from stress_stack.backends.python.lock.recipes import error_line as error_line  # FORWARD
from stress_stack.backends.python.lock.recipes import Run as Run  # FORWARD
from stress_stack.backends.python.lock.recipes import Bench as Bench  # FORWARD
from stress_stack.backends.python.lock.recipes import gist as gist  # FORWARD


from stress_stack.backends.build_tool import SCRIPTS as SCRIPTS  # FORWARD
