# FORWARD to stress_stack.spec.loader
# ruff: noqa
# fmt: off
from stress_stack.spec.loader import SPEC_NAME as SPEC_NAME  # FORWARD
from stress_stack.spec.loader import LOCAL_NAME as LOCAL_NAME  # FORWARD
from stress_stack.spec.loader import SPEC_NAMES as SPEC_NAMES  # FORWARD
from stress_stack.spec.loader import LOCAL_NAMES as LOCAL_NAMES  # FORWARD
from stress_stack.spec.loader import FileLayer as FileLayer  # FORWARD
from stress_stack.spec.loader import LoadedSpec as LoadedSpec  # FORWARD
from stress_stack.spec.loader import load_spec as load_spec  # FORWARD
from stress_stack.spec.loader import from_layers as from_layers  # FORWARD
from stress_stack.spec.loader import layer_paths as layer_paths  # FORWARD
from stress_stack.spec.loader import checked_paths as checked_paths  # FORWARD
from stress_stack.spec.loader import spelt as spelt  # FORWARD
from stress_stack.spec.loader import config_folder as config_folder  # FORWARD
from stress_stack.spec.loader import file_layer as file_layer  # FORWARD
from stress_stack.spec.loader import flag_layer as flag_layer  # FORWARD
from stress_stack.spec.loader import merge as merge  # FORWARD
