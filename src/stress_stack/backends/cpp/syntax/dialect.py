"""C and C++, as the parsing engine sees them."""

from stress_stack.backends.cpp.syntax import reading
from stress_stack.backends.cpp.syntax.faults import FAULTS
from stress_stack.backends.cpp.syntax.items import ITEMS
from stress_stack.backends.cpp.syntax.stubs import STUBS
from stress_stack.syntax.dialect import Dialect

CPP = Dialect(
    name="cpp",
    suffixes=(".c", ".cc", ".cpp", ".cxx", ".c++", *reading.HEADERS),
    parse=reading.parse,
    definitions=reading.definitions,
    bindings=reading.bindings,
    stubs=STUBS,
    items=ITEMS,
    faults=FAULTS,
    strings=frozenset({"string_literal", "raw_string_literal"}),
    declarers=frozenset(
        {"declaration", "field_declaration", "init_declarator", "pointer_declarator"}
        | {"array_declarator", "function_declarator", "type_definition", "alias_declaration"}
        | {"parameter_declaration", "enumerator", "preproc_def", "preproc_function_def"}
    ),
    is_import=reading.is_import,
    # The grammar can't tell `f(a * b)` or `T x(y)` from a declaration.
    variables=frozenset({"identifier", "type_identifier"}),
    is_member=reading.is_member,
)
