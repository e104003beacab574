# FORWARD to stress_stack.tasks.grade
# ruff: noqa
# fmt: off
from stress_stack.tasks.grade import grade as grade  # FORWARD
from stress_stack.tasks.grade import read_patch as read_patch  # FORWARD
