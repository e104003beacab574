"""Rust, as the parsing engine sees it."""

from stress_stack.backends.rust.syntax import reading
from stress_stack.backends.rust.syntax.faults import FAULTS
from stress_stack.backends.rust.syntax.items import ITEMS
from stress_stack.backends.rust.syntax.stubs import STUBS
from stress_stack.syntax.dialect import Dialect

RUST = Dialect(
    name="rust",
    suffixes=(".rs",),
    parse=reading.parse,
    definitions=reading.definitions,
    bindings=reading.bindings,
    stubs=STUBS,
    items=ITEMS,
    faults=FAULTS,
    strings=frozenset({"string_literal", "raw_string_literal"}),
    declarers=reading.TYPES
    | {"function_item", "function_signature_item", "const_item", "static_item", "type_item"}
    | {"field_declaration", "enum_variant", "mod_item", "macro_definition"},
    is_import=reading.is_import,
    is_member=reading.is_member,
    is_hint=reading.is_hint,
    test_spans=reading.test_spans,
)
