# FORWARD to stress_stack.spec.yaml_nodes
# ruff: noqa
# fmt: off
from stress_stack.spec.yaml_nodes import Leaf as Leaf  # FORWARD
from stress_stack.spec.yaml_nodes import Items as Items  # FORWARD
from stress_stack.spec.yaml_nodes import Entry as Entry  # FORWARD
from stress_stack.spec.yaml_nodes import Entries as Entries  # FORWARD
from stress_stack.spec.yaml_nodes import YamlNode as YamlNode  # FORWARD
from stress_stack.spec.yaml_nodes import Data as Data  # FORWARD
from stress_stack.spec.yaml_nodes import is_null as is_null  # FORWARD
from stress_stack.spec.yaml_nodes import from_data as from_data  # FORWARD
from stress_stack.spec.yaml_nodes import to_data as to_data  # FORWARD
from stress_stack.spec.yaml_nodes import Node as Node  # FORWARD
