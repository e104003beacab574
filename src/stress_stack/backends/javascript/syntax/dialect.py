"""JavaScript and TypeScript, as the parsing engine sees them."""

from stress_stack.backends.javascript.syntax import reading
from stress_stack.backends.javascript.syntax.definitions import CLASSES, definitions
from stress_stack.backends.javascript.syntax.faults import FAULTS
from stress_stack.backends.javascript.syntax.items import ITEMS
from stress_stack.backends.javascript.syntax.stubs import STUBS
from stress_stack.syntax.dialect import Dialect

JAVASCRIPT = Dialect(
    name="javascript",
    suffixes=(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    parse=reading.parse,
    definitions=definitions,
    bindings=reading.bindings,
    stubs=STUBS,
    items=ITEMS,
    faults=FAULTS,
    strings=frozenset({"string", "template_string"}),
    declarers=CLASSES
    | {"function_declaration", "generator_function_declaration", "variable_declarator"}
    | {"interface_declaration", "type_alias_declaration", "enum_declaration"},
    is_import=reading.is_import,
    optional_semicolons=True,
    variables=frozenset(
        {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"}
    ),
    is_member=reading.is_member,
    is_hint=reading.is_hint,
)
