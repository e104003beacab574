# FORWARD to stress_stack.tasks.sources.hunt
# ruff: noqa
# fmt: off
from stress_stack.tasks.sources.hunt import HUNTS as HUNTS  # FORWARD
from stress_stack.tasks.sources.hunt import STATE as STATE  # FORWARD
from stress_stack.tasks.sources.hunt import HuntedFix as HuntedFix  # FORWARD
from stress_stack.tasks.sources.hunt import write_fixes as write_fixes  # FORWARD
from stress_stack.tasks.sources.hunt import read_fixes as read_fixes  # FORWARD
