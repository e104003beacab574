# FORWARD to stress_stack.spec.loader
# ruff: noqa
# fmt: off
from stress_stack.spec.loader import load_nearest as load_nearest  # FORWARD
from stress_stack.spec.loader import nearest_folder as nearest_folder  # FORWARD
from stress_stack.spec.loader import spec_folder as spec_folder  # FORWARD
from stress_stack.spec.loader import checkout_root as checkout_root  # FORWARD
