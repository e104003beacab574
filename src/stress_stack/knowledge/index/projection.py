# FORWARD to stress_stack.knowledge.index.database
# ruff: noqa
# fmt: off
from stress_stack.knowledge.index.database import INDEX_FILE as INDEX_FILE  # FORWARD
