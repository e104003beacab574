# FORWARD to stress_stack.sandbox.protocol
# ruff: noqa
# fmt: off
from stress_stack.sandbox.protocol import GUEST as GUEST  # FORWARD
from stress_stack.sandbox.protocol import Guest as Guest  # FORWARD
from stress_stack.sandbox.protocol import NO_GUEST as NO_GUEST  # FORWARD
from stress_stack.sandbox.protocol import place_of as place_of  # FORWARD
