# FORWARD to stress_stack.engine.scheduler
# ruff: noqa
# fmt: off
from stress_stack.engine.scheduler import default_jobs as default_jobs  # FORWARD
from stress_stack.engine.scheduler import in_parallel as in_parallel  # FORWARD
