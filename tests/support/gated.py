# FORWARD to support.merge_gate
# ruff: noqa
# fmt: off
from support.merge_gate import _built_once as _built_once  # FORWARD
from support.merge_gate import run as run  # FORWARD
from support.merge_gate import spec as spec  # FORWARD
from support.merge_gate import GatedRepo as GatedRepo  # FORWARD
from support.merge_gate import HostedRepo as HostedRepo  # FORWARD
from support.merge_gate import Gated as Gated  # FORWARD
