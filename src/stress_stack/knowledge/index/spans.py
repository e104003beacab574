# FORWARD to stress_stack.knowledge.graph
# ruff: noqa
# fmt: off
from stress_stack.knowledge.graph import symbols_by_line as symbols_by_line  # FORWARD
from stress_stack.knowledge.graph import owners as owners  # FORWARD
