# FORWARD to stress_stack.tasks.quotas
# ruff: noqa
# fmt: off
from stress_stack.tasks.quotas import Row as Row  # FORWARD
from stress_stack.tasks.quotas import Quotas as Quotas  # FORWARD
from stress_stack.tasks.quotas import Shortfall as Shortfall  # FORWARD
from stress_stack.tasks.quotas import Selector as Selector  # FORWARD
