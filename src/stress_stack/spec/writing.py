# FORWARD to stress_stack.spec.yaml_writer
# ruff: noqa
# fmt: off
from stress_stack.spec.yaml_writer import Indentation as Indentation  # FORWARD
from stress_stack.spec.yaml_writer import spans_lines as spans_lines  # FORWARD
from stress_stack.spec.yaml_writer import inline as inline  # FORWARD
