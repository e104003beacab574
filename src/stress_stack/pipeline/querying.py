# FORWARD to stress_stack.pipeline.query
# ruff: noqa
# fmt: off
from stress_stack.pipeline.query import Knowledge as Knowledge  # FORWARD
from stress_stack.pipeline.query import knowledge_of as knowledge_of  # FORWARD
