# FORWARD to stress_stack.tasks.gate_runs
# ruff: noqa
# fmt: off
from stress_stack.tasks.gate_runs import ListSources as ListSources  # FORWARD
from stress_stack.tasks.gate_runs import SearchMounts as SearchMounts  # FORWARD
