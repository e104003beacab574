# FORWARD to stress_stack.workflow.lessons.store
# ruff: noqa
# fmt: off
from stress_stack.workflow.lessons.store import select_lessons as select_lessons  # FORWARD
from stress_stack.workflow.lessons.store import select as select  # FORWARD
