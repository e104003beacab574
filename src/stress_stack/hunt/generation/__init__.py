"""Inputs from a Lark grammar. A seed and a profile always give the same one.

Code outside this package uses only `grammar`, `generator`, `coverage` and `outline`.
"""

from stress_stack.hunt.generation.grammar import SHIPPED as SHIPPED  # FORWARD
from stress_stack.hunt.generation.grammar import load_grammar as load_grammar  # FORWARD
