# FORWARD to stress_stack.spec.yaml_parser
# ruff: noqa
# fmt: off
from stress_stack.spec.yaml_parser import MAX_DEPTH as MAX_DEPTH  # FORWARD
from stress_stack.spec.yaml_parser import parse as parse  # FORWARD
from stress_stack.spec.yaml_parser import after_colon as after_colon  # FORWARD
