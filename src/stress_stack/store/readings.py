# FORWARD to stress_stack.store.patch_repair
# ruff: noqa
# fmt: off
from stress_stack.store.patch_repair import _PREFIXED as _PREFIXED  # FORWARD
from stress_stack.store.patch_repair import _FILE_HEADER as _FILE_HEADER  # FORWARD
from stress_stack.store.patch_repair import _SECTION as _SECTION  # FORWARD
from stress_stack.store.patch_repair import _BINARY_STUB as _BINARY_STUB  # FORWARD
from stress_stack.store.patch_repair import _HUNK_LINE as _HUNK_LINE  # FORWARD
from stress_stack.store.patch_repair import repairs as repairs  # FORWARD
from stress_stack.store.patch_repair import without_binary_stubs as without_binary_stubs  # FORWARD
from stress_stack.store.patch_repair import _decoded as _decoded  # FORWARD
from stress_stack.store.patch_repair import _texts as _texts  # FORWARD
from stress_stack.store.patch_repair import _with_crlf_in as _with_crlf_in  # FORWARD
from stress_stack.store.patch_repair import _unquoted as _unquoted  # FORWARD
