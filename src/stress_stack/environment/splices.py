# FORWARD to stress_stack.environment.variants
# ruff: noqa
# fmt: off
from stress_stack.environment.variants import Splice as Splice  # FORWARD
from stress_stack.environment.variants import Variant as Variant  # FORWARD
from stress_stack.environment.variants import _splice as _splice  # FORWARD
from stress_stack.environment.variants import _spliced as _spliced  # FORWARD
from stress_stack.environment.variants import _shared as _shared  # FORWARD
