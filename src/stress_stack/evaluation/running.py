# FORWARD to stress_stack.evaluation.evaluate
# ruff: noqa
# fmt: off
from stress_stack.evaluation.evaluate import PROPOSAL as PROPOSAL  # FORWARD
from stress_stack.evaluation.evaluate import evaluate as evaluate  # FORWARD
from stress_stack.evaluation.evaluate import Choices as Choices  # FORWARD
