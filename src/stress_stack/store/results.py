# FORWARD to stress_stack.store.store
# ruff: noqa
# fmt: off
from stress_stack.store.store import Results as Results  # FORWARD
from stress_stack.store.store import _checksum as _checksum  # FORWARD
