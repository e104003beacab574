# FORWARD to stress_stack.report.paths
# ruff: noqa
# fmt: off
from stress_stack.report.paths import ResultPaths as ResultPaths  # FORWARD
from stress_stack.report.paths import stamp as stamp  # FORWARD
from stress_stack.report.paths import Places as Places  # FORWARD
