# FORWARD to stress_stack.knowledge.index.queries
# ruff: noqa
# fmt: off
from stress_stack.knowledge.index.queries import _MOST_CHARACTERS as _MOST_CHARACTERS  # FORWARD
from stress_stack.knowledge.index.queries import find as find  # FORWARD
from stress_stack.knowledge.index.queries import find_one as find_one  # FORWARD
from stress_stack.knowledge.index.queries import _at_line as _at_line  # FORWARD
from stress_stack.knowledge.index.queries import _dotted as _dotted  # FORWARD
from stress_stack.knowledge.index.queries import _nearest as _nearest  # FORWARD
