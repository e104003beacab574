# FORWARD to stress_stack.backends.python.grammar.parser
# ruff: noqa
# fmt: off
from stress_stack.backends.python.grammar.parser import parse as parse  # FORWARD
