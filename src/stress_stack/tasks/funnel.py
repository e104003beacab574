# FORWARD to stress_stack.tasks.select
# ruff: noqa
# fmt: off
from stress_stack.tasks.select import Loss as Loss  # FORWARD
from stress_stack.tasks.select import Funnel as Funnel  # FORWARD
from stress_stack.tasks.select import Selection as Selection  # FORWARD
from stress_stack.tasks.select import Select as Select  # FORWARD
