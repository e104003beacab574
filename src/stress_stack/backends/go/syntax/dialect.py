"""Go, as the parsing engine sees it."""

from stress_stack.backends.go.syntax import reading
from stress_stack.backends.go.syntax.faults import FAULTS
from stress_stack.backends.go.syntax.items import ITEMS
from stress_stack.backends.go.syntax.stubs import STUBS
from stress_stack.syntax.dialect import Dialect

GO = Dialect(
    name="go",
    suffixes=(".go",),
    parse=reading.parse,
    definitions=reading.definitions,
    bindings=reading.bindings,
    stubs=STUBS,
    items=ITEMS,
    faults=FAULTS,
    strings=frozenset({"interpreted_string_literal", "raw_string_literal"}),
    declarers=frozenset(
        {"function_declaration", "method_declaration", "type_spec", "type_alias"}
        | {"var_spec", "const_spec", "field_declaration", "method_elem", "parameter_declaration"}
    ),
    is_import=reading.is_import,
    is_member=reading.is_member,
    is_directive=reading.is_directive,
)
