# FORWARD to stress_stack.sandbox.protocol
# ruff: noqa
# fmt: off
from stress_stack.sandbox.protocol import SandboxSettings as SandboxSettings  # FORWARD
from stress_stack.sandbox.protocol import Settings as Settings  # FORWARD
