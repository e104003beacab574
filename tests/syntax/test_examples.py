"""What a statement shows of a test in each language, and what it keeps back."""

import random
from textwrap import dedent

import pytest

from stress_stack.backends.cpp.syntax import syntax as cpp_syntax
from stress_stack.backends.go.syntax import syntax as go_syntax
from stress_stack.backends.javascript.syntax import syntax as javascript_syntax
from stress_stack.backends.rust.syntax import syntax as rust_syntax
from stress_stack.domain.symbols import Cases


class File:
    def __init__(self, syntax, text):
        self.syntax, self.text = syntax, dedent(text)

    def line(self, words):
        return self.text[: self.text.index(words)].count("\n") + 1

    def example(self, *places, failing=(0,), new=(), most=1):
        cases = Cases(failing, frozenset(map(self.line, new)), most)
        return self.syntax.example(self.text.encode(), [*map(self.line, places)], cases)

    def code(self, *places, **cases):
        return self.example(*places, **cases).code.split("\n")

    def checks(self, place):
        return self.syntax.checks(self.text.encode(), self.line(place))


GO = File(
    go_syntax(),
    """
    package till

    import (
      "strings"
      "testing"
      "github.com/stretchr/testify/require"
    )

    func TestCart(t *testing.T) {
      t.Parallel()
      cart := New() // the bug was here
      other := New()
      other.Add(9)
      require.NoError(t, cart.Add(2))
      require.Equal(t, 1, cart.Len())
      require.Equal(t, 2, other.Len())
      got := cart.Total()
      if got != 2 {
        t.Errorf("got %d", got)
      }
      t.Run("text", func(t *testing.T) {
        require.Equal(t, "a", cart.Name())
        require.Equal(t, `b
          c`, cart.Text())
      })
    }

    func TestParse(t *testing.T) {
      rows := []struct{ in, want string }{
        {"a", "A"},
        {"b", "B"}, // a comment
        {"c", "C"},
        {"d", "D"},
      }
      for _, row := range rows {
        t.Run(row.in, func(t *testing.T) {
          if Parse(row.in) != row.want { t.Fail() }
        })
      }
    }

    func TestSum(t *testing.T) {
      prices := []int{
        1,
        2,
      }
      for in, want := range map[int]int{
        1: 3,
        2: 6,
      } {
        require.Equal(t, want, Sum(prices, in))
      }
    }

    func ExampleNew() {
      fmt.Println(New())
      // Output: empty
    }
    """,
)
RUST = File(
    rust_syntax(),
    """
    fn secret(x: u8) -> u8 { x + 1 }

    #[cfg(test)]
    mod tests {
        use super::*;
        use std::fmt::{Debug, Write};
        use std::io::Read;

        fn same(a: impl Debug, b: &str) { assert_eq!(format!("{a:?}"), b); }

        #[test]
        fn adds() {
            let x = secret(1);
            same(x, "2");
            let x = secret(2);
            let x = secret(x);
            same(x, "4");
        }

        #[test]
        fn rows() {
            let pairs = vec![
                (1, 2),
                (2, 3),
                (3, 4),
            ];
            for (a, b) in pairs { assert_eq!(secret(a), b); }
        }

        #[test]
        #[should_panic(expected = "overflow")]
        fn overflows() {
            secret(255);
        }
    }
    """,
)
JAVASCRIPT = File(
    javascript_syntax(),
    """
    import { it, expect } from "vitest";
    import { Cart, parse } from "../src";

    describe("cart", () => {
      let cart;
      beforeEach(() => { cart = new Cart(); });
      it("adds", async () => {
        expect(cart.size).toBe(0);
        await cart.add(1);
        expect(() => {
          cart.add(-1);
        }).toThrow();
      });
    });
    it("is short", () => expect(parse("")).toBe(0));
    it.each([
      ["1", 1],
      ["2", 2],
    ])("reads %s", (text, value) => {
      assert.equal(parse(text), value);
    });
    describe("rows", () => {
      const rows = [
        { a: 1 },
        { a: 2 },
      ];
      rows.forEach(({ a }) => {
        it("row", () => { parse(a).should.equal(a); });
      });
    });
    """,
)
CPP = File(
    cpp_syntax(),
    """
    #include "gtest/gtest.h"
    #include "till/cart.h"
    namespace {
    struct CartTest : testing::Test { Cart cart; };
    TEST_F(CartTest, Adds) {
      cart.add(1);
      EXPECT_EQ(cart.size(), 1);
      EXPECT_EQ(cart.total(), 5) << "total";
    }
    TEST(Bell, Rings) {
      MockBell bell;
      EXPECT_CALL(bell, ring());
      sell(bell);
    }
    }
    static void frees(void) {
      list *items = NULL;
      int unused = 0;
      items = list_new();
      TEST_ASSERT_NOT_NULL(items);
      TEST_ASSERT_TRUE(list_push(items, 1));
      assert(list_size(items) == 1);
      list_free(items);
    }
    """,
)


def test_a_check_comes_with_its_set_up_and_without_comments_or_other_checks():
    assert GO.code("t.Errorf") == [
        "cart := New()",
        "require.NoError(t, cart.Add(2))",
        "got := cart.Total()",
        "if got != 2 {",
        '  t.Errorf("got %d", got)',
        "}",
    ]
    assert GO.example("t.Errorf").imports == ('import "github.com/stretchr/testify/require"',)


def test_a_statement_that_panics_is_shown_with_the_check_of_its_result():
    assert GO.code("got := cart") == GO.code("t.Errorf")


def test_a_subtest_keeps_its_header_and_a_string_keeps_its_lines():
    assert GO.code("cart.Text")[2:] == [
        't.Run("text", func(t *testing.T) {',
        "  require.Equal(t, `b",
        "      c`, cart.Text())",
        "})",
    ]


def test_checks_that_differ_only_in_values_have_one_shape():
    first, second = RUST.checks("fn adds")
    assert (first.start, second.start) == (RUST.line('"2"'), RUST.line('"4"'))
    assert first.shape == second.shape
    assert len({check.shape for check in GO.checks("TestCart")}) == 6


def test_a_table_is_a_check_so_that_a_new_row_is_shown():
    table = GO.checks("TestParse")[0]
    assert table.start < GO.line('"c", "C"') < table.end


def test_failing_rows_come_before_new_ones_and_the_rest_are_kept_back():
    code = GO.code("t.Fail()", failing=(1, 4), new=['"c", "C"', '"d", "D"'], most=2)
    assert code[1:5] == ['  {"b", "B"},', '  {"c", "C"},', "  /* more rows */", "}"]
    assert code[5] == "for _, row := range rows {"


def test_a_list_that_is_one_input_stays_whole():
    code = "\n".join(GO.code("Sum(prices", new=["2: 6"]))
    assert "1,\n  2," in code
    assert "2: 6" in code
    assert "1: 3" not in code


def test_a_demand_outside_the_statements_is_shown():
    assert GO.code("func ExampleNew") == ["fmt.Println(New())", "// Output: empty"]
    assert RUST.code("secret(255)")[1] == '// under #[should_panic(expected = "overflow")]'


def test_an_inline_test_shows_its_helpers_and_never_the_code_under_test():
    example = RUST.example('"4"')
    assert example.code == 'let x = secret(2);\nlet x = secret(x);\nsame(x, "4");'
    assert [text.partition("(")[0] for text in example.definitions] == ["fn same"]
    assert example.imports == ("use std::fmt::{Debug, Write};",)


def test_the_rows_in_a_macro_are_chosen_too():
    code = RUST.code("for (a, b)", new=["(2, 3)"])
    assert code[1:4] == ["    (2, 3),", "    /* more rows */", "];"]


def test_a_hook_is_shown_and_a_title_is_not():
    example = JAVASCRIPT.example("add(-1)")
    assert example.imports == ('import { Cart } from "../src";',)
    assert example.code.split("\n") == [
        "let cart;",
        "beforeEach(() => { cart = new Cart(); });",
        "await cart.add(1);",
        "expect(() => {",
        "  cart.add(-1);",
        "}).toThrow();",
    ]
    assert JAVASCRIPT.code("is short") == ['expect(parse("")).toBe(0)']


@pytest.mark.parametrize(
    ("place", "shown", "hidden"),
    [("assert.equal", '["2", 2]', '["1", 1]'), ("should.equal", "{ a: 2 }", "{ a: 1 }")],
)
def test_tests_made_from_a_table_show_the_row_that_fails(place, shown, hidden):
    code = JAVASCRIPT.example(place, failing=(1,)).code
    assert (place in code, shown in code, hidden in code) == (True, True, False)


def test_a_fixture_is_shown_with_its_case():
    example = CPP.example("cart.total")
    assert example.code == 'cart.add(1);\nEXPECT_EQ(cart.total(), 5) << "total";'
    assert example.definitions == ("struct CartTest : testing::Test { Cart cart; };",)
    assert example.imports == ('#include "till/cart.h"',)


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        (go_syntax(), "func TestA(t *testing.T) {\nvar b B\nrequire.Nil(t, fill(&b))\nend(b)\n}"),
        (go_syntax(), "func TestA(t *testing.T) {\nb := New()\nfill(t, b)\nend(b)\n}"),
        (rust_syntax(), "fn a() {\nlet mut b = B;\nassert!(fill(&mut b));\nend(b);\n}"),
        (rust_syntax(), 'fn a() {\nlet b = fill();\nend(format!("{b:?}"));\n}'),
        (javascript_syntax(), 'it("a", () => {\nconst b = fill();\nend(`${b.c}`);\n})'),
    ],
)
def test_what_gives_a_variable_its_value_is_kept_however_it_is_reached(syntax, text):
    assert "fill(" in File(syntax, text).example("end(").code


def test_a_section_is_shown_without_the_sections_before_it():
    text = 'TEST_CASE("a") {\nC c;\nSECTION("b") {\nc.add(2);\n}\nSECTION("c") {\nCHECK(c);\n}\n}'
    assert File(cpp_syntax(), text).code("CHECK") == ["C c;", "{", "CHECK(c);", "}"]


def test_a_line_outside_every_function_has_no_example():
    assert CPP.example("struct CartTest") is None
    assert RUST.checks("use std::io") == ()


def test_an_expected_call_needs_what_follows_it():
    assert CPP.code("EXPECT_CALL")[-1] == "sell(bell);"


def test_a_variable_declared_early_and_a_check_that_changes_it_are_kept():
    assert CPP.code("list_size") == [
        "list *items = NULL;",
        "items = list_new();",
        "TEST_ASSERT_TRUE(list_push(items, 1));",
        "assert(list_size(items) == 1);",
    ]


@pytest.mark.parametrize("file", [GO, RUST, JAVASCRIPT, CPP])
def test_line_ends_and_a_byte_order_mark_change_nothing(file):
    saved = ("\ufeff" + file.text.replace("\n", "\r\n")).encode()
    for line in range(0, file.text.count("\n") + 2, 2):
        plain = file.syntax.example(file.text.encode(), [line], Cases())
        assert file.syntax.example(saved, [line], Cases()) == plain
    assert file.syntax.example(saved, [0], Cases()) is None


@pytest.mark.parametrize("file", [GO, RUST, JAVASCRIPT, CPP])
def test_a_damaged_file_gives_plain_text_or_nothing(file):
    chance = random.Random(5)
    for _ in range(40):
        start, line = chance.randrange(len(file.text)), chance.randrange(file.text.count("\n"))
        source = (file.text[:start] + file.text[start + chance.randrange(30) :]).encode()
        lines = [line, *(check.start for check in file.syntax.checks(source, line))]
        example = file.syntax.example(source, lines, Cases((1, 9)))
        assert example is None or example.code.replace("\n", "").isprintable()
