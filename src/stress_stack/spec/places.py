# FORWARD to stress_stack.spec.targets
# ruff: noqa
# fmt: off
from stress_stack.spec.targets import output_of as output_of  # FORWARD
from stress_stack.spec.targets import repo_folder as repo_folder  # FORWARD
from stress_stack.spec.targets import may_log_in as may_log_in  # FORWARD
