# FORWARD to stress_stack.pipeline.result_folders
# ruff: noqa
# fmt: off
from stress_stack.pipeline.result_folders import places_of as places_of  # FORWARD
from stress_stack.pipeline.result_folders import places_in as places_in  # FORWARD
from stress_stack.pipeline.result_folders import _places as _places  # FORWARD
