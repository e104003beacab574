# FORWARD to support.agent_checkout
# ruff: noqa
# fmt: off
from support.agent_checkout import _TOOLS as _TOOLS  # FORWARD
from support.agent_checkout import _KEPT as _KEPT  # FORWARD
from support.agent_checkout import sh as sh  # FORWARD
from support.agent_checkout import AgentCheckout as AgentCheckout  # FORWARD
