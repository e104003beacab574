"""A new language needs only queries, a failing body and a few node types. Java stands for one."""

from dataclasses import replace

import pytest

from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import Cases, EdgeKind, SymbolKind
from stress_stack.syntax.bodies import TrivialBody, by_return_type
from stress_stack.syntax.dialect import Dialect, Mutations, Stubs, TestIdioms
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.queries import Queries
from stress_stack.syntax.tree import parser

QUERIES = {
    "definitions": """
        (class_declaration name: (_) @name) @class
        (constructor_declaration name: (_) @name) @function
        (method_declaration name: (_) @name parameters: (_) @mark) @function
        (method_declaration (modifiers "private" @private)) @function
        ((method_declaration (modifiers (marker_annotation name: (_) @test))) @function
          (#eq? @test "Test"))
    """,
    "calls": """
        (method_invocation name: (_) @call)
        (object_creation_expression type: (_) @call)
    """,
    "locals": """
        (block) @scope
        (local_variable_declaration (variable_declarator name: (_) @local)) @declaration
        (_ parameters: (_ (formal_parameter name: (_) @parameter)) body: (_) @within)
    """,
}
CART = b"""\
import java.util.List;

class Cart {
    private int total;

    Cart() {}

    /** Scores the prices. */
    int score(List<Integer> prices, int limit) {
        int sum = 0;
        for (int price : prices) {
            if (price > limit) break;
            sum += Math.max(weigh(price), 2);
        }
        prices.clear();
        return sum;
    }

    int score(int limit) { return limit; }

    private int weigh(int price) {
        class Local { void hidden() {} }
        return price;
    }
}
"""
TEST = b"""\
class CartTest {
    @Test void scores() {
        Cart cart = new Cart();
        int unused = 1;
        assertEquals(2, cart.weigh(2));
        cart.score(1);
    }
}
"""
FILES = {"Cart.java": CART, "CartTest.java": TEST}
LAYOUT = Layout((".java",), test_files=("CartTest.java",))


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    for name, text in QUERIES.items():
        (folder / f"{name}.scm").write_text(text)
    return Queries(folder)


@pytest.fixture(scope="module")
def dialect(queries):
    return Dialect(
        name="java",
        suffixes=(".java",),
        parse=parser("java"),
        read_definitions=queries.definitions,
        stubs=Stubs(lambda path, parsed, function: ["throw new UnsupportedOperationException();"]),
        strings=frozenset({"string_literal"}),
        calls=queries.calls,
    )


@pytest.fixture(scope="module")
def syntax(dialect):
    return SyntaxEngine(dialect)


def symbol(syntax, name):
    return next(each for each in syntax.outline("Cart.java", CART) if each.name == name)


def told(syntax):
    return [each.description for each in syntax.mutants("Cart.java", CART, range(99))]


def test_the_outline_comes_from_the_definitions_query(syntax):
    assert [(each.name, each.kind, each.public) for each in syntax.outline("Cart.java", CART)] == [
        ("Cart", SymbolKind.CLASS, True),
        ("Cart.Cart", SymbolKind.METHOD, True),
        ("Cart.score", SymbolKind.METHOD, True),
        ("Cart.score#int_limit", SymbolKind.METHOD, True),
        ("Cart.weigh", SymbolKind.METHOD, False),
    ]
    score = symbol(syntax, "Cart.score")
    assert (score.start, score.body_start, score.end) == (9, 10, 17)
    assert score.signature == "int score(List<Integer> prices, int limit)"
    assert score.doc == "Scores the prices."


def test_a_cut_replaces_one_body_and_never_a_test(syntax):
    body = CART[CART.index(b"int sum") : CART.index(b"\n    }\n\n    int score(int")]
    expected = CART.replace(body, b"throw new UnsupportedOperationException();")
    assert syntax.cut(CART, symbol(syntax, "Cart.score")) == expected
    assert syntax.cut(TEST, syntax.outline("CartTest.java", TEST)[0]) == TEST


def test_the_default_rules_give_mutants(syntax):
    assert told(syntax) == [
        "`price > limit` was negated",
        "`>` became `>=` in `price > limit`",
        "`sum += Math.max(weigh(price), 2);` was dropped",
    ]


def test_a_mutation_table_gives_more(dialect, syntax):
    table = Mutations(
        numbers=frozenset({"decimal_integer_literal"}),
        calls=frozenset({"method_invocation"}),
        collection_loops=frozenset({"enhanced_for_statement"}),
        opposites=(("min", "max"),),
    )
    assert set(told(SyntaxEngine(replace(dialect, mutations=table)))) - set(told(syntax)) == {
        "`0` became `1`",
        "`2` became `3`",
        "`break` became `continue`",
        "`max` became `min`",
        "`prices.clear();` was dropped",
    }


def test_without_a_resolver_calls_are_linked_by_name(syntax):
    graph = syntax.graph(FILES, LAYOUT)
    assert {(e.source, e.target, e.line) for e in graph.edges if e.kind is EdgeKind.CALLS} == {
        ("Cart.java::Cart.score", "Cart.java::Cart.weigh", 13),
        ("CartTest.java::CartTest.scores", "Cart.java::Cart", 3),
        ("CartTest.java::CartTest.scores", "Cart.java::Cart.weigh", 5),
        ("CartTest.java::CartTest.scores", "Cart.java::Cart.score#int_limit", 6),
    }
    assert dict(graph.unresolved) == {"no definition found": 3}


def test_a_callee_in_the_caller_s_own_file_comes_first(syntax):
    files = {"Cart.java": CART + b"// Till", "Till.java": b"class Till { int weigh(int p) {} }"}
    graph = syntax.graph(files, LAYOUT)
    callers = {e.source for e in graph.edges if e.kind is EdgeKind.CALLS and "weigh" in e.target}
    assert callers == {"Cart.java::Cart.score"}


def test_of_two_namesakes_only_one_in_a_class_that_the_caller_names_is_linked(syntax):
    files = FILES | {"Till.java": b"class Till { int weigh(int price) {} }"}
    edges = syntax.graph(files, LAYOUT).edges
    assert "Till.java::Till.weigh" not in {e.target for e in edges if e.kind is EdgeKind.CALLS}
    files["CartTest.java"] = TEST.replace(b"int unused = 1", b"Till till")
    assert dict(syntax.graph(files, LAYOUT).unresolved)["ambiguous name"] == 1


def test_what_the_dialect_leaves_out_does_nothing(syntax):
    assert syntax.trivial_bodies(CART, [symbol(syntax, "Cart.score")]) == {}
    assert syntax.scaffold({}, FILES, LAYOUT, ["CartTest.java"]) == Scaffold({}, ())
    assert syntax.checks(TEST, 5) == ()
    assert syntax.example(TEST, [5], Cases()) is None
    other = syntax.paraphrase({}, FILES, ["Cart.java"])["Cart.java"]
    assert other != CART and syntax.is_equivalent(CART, other)


def test_trivial_bodies_fall_back_to_the_zero_and_then_to_failing(dialect):
    def offer(path, parsed, function):
        if function.name == "Cart.Cart":
            return {}
        one = {TrivialBody.ONE: ["return 1;"]} if function.public else {}
        return {TrivialBody.ZERO: ["return 0;"]} | one

    stubs = replace(dialect.stubs, trivial=by_return_type(offer))
    syntax = SyntaxEngine(replace(dialect, stubs=stubs))
    ways = syntax.trivial_bodies(CART, [symbol(syntax, "Cart")])
    assert list(ways) == [TrivialBody.ZERO, TrivialBody.ONE]
    counts = [ways[TrivialBody.ONE].count(text) for text in (b"return 1;", b"return 0;", b"throw")]
    assert counts == [2, 1, 1]


def test_a_locals_query_lets_a_paraphrase_rename_them(dialect, queries):
    syntax = SyntaxEngine(replace(dialect, bindings=queries.bindings))
    other = syntax.paraphrase({}, FILES, ["Cart.java"])["Cart.java"]
    assert syntax.is_equivalent(other, CART.replace(b"sum", b"sum2"))


def test_idioms_let_a_check_be_shown_with_what_it_needs(dialect):
    def declared(parsed, node):
        return [parsed.field(each, "name") for each in node.children_by_field_name("declarator")]

    idioms = TestIdioms(
        inside=lambda parsed, node: node.child_by_field_name("body"), declared=declared
    )
    syntax = SyntaxEngine(replace(dialect, idioms=idioms))
    assert [check.start for check in syntax.checks(TEST, 5)] == [5]
    example = syntax.example(TEST, [5], Cases())
    assert example.code == "Cart cart = new Cart();\nassertEquals(2, cart.weigh(2));"
