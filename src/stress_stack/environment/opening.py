# FORWARD to stress_stack.environment.job
# ruff: noqa
# fmt: off
from stress_stack.environment.job import open_job as open_job  # FORWARD
