# FORWARD to stress_stack.spec.key_types
# ruff: noqa
# fmt: off
from stress_stack.spec.key_types import Line as Line  # FORWARD
from stress_stack.spec.key_types import Word as Word  # FORWARD
from stress_stack.spec.key_types import Argument as Argument  # FORWARD
from stress_stack.spec.key_types import VariableName as VariableName  # FORWARD
from stress_stack.spec.key_types import Url as Url  # FORWARD
from stress_stack.spec.key_types import Limit as Limit  # FORWARD
from stress_stack.spec.key_types import Name as Name  # FORWARD
from stress_stack.spec.key_types import Seconds as Seconds  # FORWARD
from stress_stack.spec.key_types import Dollars as Dollars  # FORWARD
from stress_stack.spec.key_types import Section as Section  # FORWARD
