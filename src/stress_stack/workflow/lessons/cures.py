# FORWARD to stress_stack.workflow.lessons.encode
# ruff: noqa
# fmt: off
from stress_stack.workflow.lessons.encode import CureOptions as CureOptions  # FORWARD
from stress_stack.workflow.lessons.encode import CureDraft as CureDraft  # FORWARD
from stress_stack.workflow.lessons.encode import draft as draft  # FORWARD
from stress_stack.workflow.lessons.encode import encode as encode  # FORWARD
from stress_stack.workflow.lessons.encode import Wish as Wish  # FORWARD
from stress_stack.workflow.lessons.encode import Draft as Draft  # FORWARD
