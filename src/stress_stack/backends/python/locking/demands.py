# FORWARD to stress_stack.backends.python.lock.resolution
# ruff: noqa
# fmt: off
from stress_stack.backends.python.lock.resolution import Firmness as Firmness  # FORWARD
from stress_stack.backends.python.lock.resolution import Demand as Demand  # FORWARD
from stress_stack.backends.python.lock.resolution import Demands as Demands  # FORWARD
from stress_stack.backends.python.lock.resolution import _NO_LIMIT as _NO_LIMIT  # FORWARD
from stress_stack.backends.python.lock.resolution import _YEARS_LATER as _YEARS_LATER  # FORWARD
from stress_stack.backends.python.lock.resolution import _relax  # FORWARD
relax = _relax  # FORWARD
from stress_stack.backends.python.lock.resolution import _concessions as _concessions  # FORWARD
from stress_stack.backends.python.lock.resolution import _later as _later  # FORWARD
from stress_stack.backends.python.lock.resolution import _unpin  # FORWARD
unpin = _unpin  # FORWARD
from stress_stack.backends.python.lock.resolution import _swap as _swap  # FORWARD
from stress_stack.backends.python.lock.resolution import Weight as Weight  # FORWARD
