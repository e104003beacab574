# FORWARD to stress_stack.store.untrusted_paths
# ruff: noqa
# fmt: off
from stress_stack.store.untrusted_paths import _MOST_LINKS as _MOST_LINKS  # FORWARD
from stress_stack.store.untrusted_paths import committed_as as committed_as  # FORWARD
from stress_stack.store.untrusted_paths import checkout_around as checkout_around  # FORWARD
from stress_stack.store.untrusted_paths import real as real  # FORWARD
from stress_stack.store.untrusted_paths import is_inside as is_inside  # FORWARD
from stress_stack.store.untrusted_paths import is_gits as is_gits  # FORWARD
from stress_stack.store.untrusted_paths import links_on_the_way as links_on_the_way  # FORWARD
from stress_stack.store.untrusted_paths import escapes as escapes  # FORWARD
from stress_stack.store.untrusted_paths import refuse_escape as refuse_escape  # FORWARD
from stress_stack.store.untrusted_paths import _namesakes as _namesakes  # FORWARD
from stress_stack.store.untrusted_paths import _folded as _folded  # FORWARD
