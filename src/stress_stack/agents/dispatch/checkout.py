# FORWARD to stress_stack.agents.checkout
# ruff: noqa
# fmt: off
from stress_stack.agents.checkout import RULES_FILE as RULES_FILE  # FORWARD
from stress_stack.agents.checkout import Checkout as Checkout  # FORWARD
from stress_stack.agents.checkout import open_checkout as open_checkout  # FORWARD
from stress_stack.agents.checkout import checkout_for as checkout_for  # FORWARD
from stress_stack.agents.checkout import spec_path as spec_path  # FORWARD
from stress_stack.agents.checkout import paths_from_cwd as paths_from_cwd  # FORWARD
from stress_stack.agents.checkout import from_here as from_here  # FORWARD
