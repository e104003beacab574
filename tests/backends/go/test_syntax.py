"""Reading, editing, scaffolding and linking Go."""

import pytest

from stress_stack.backends.go.syntax import syntax
from stress_stack.syntax.protocol import Scaffold
from support.dialects import (
    Commit,
    DialectConformance,
    FileOfTests,
    Sample,
    graph_of,
)

SYNTAX = syntax()

_GO = b"""\
package shop

import (
	"math/bits"
	text "unicode/utf8"
)

type Cart[T any] struct{ items []T }

// Score rates a word.
//
//go:noinline
func Score(word string, limit int) (int, bool) {
	total := text.RuneCountInString(word)
	for _, letter := range word {
		if letter == ' ' || total > limit {
			continue
		}
		total += weigh(uint(letter))
	}
	return total, word != "none"
}

func weigh(value uint) int { return bits.OnesCount(value) }

func (c *Cart[T]) First(text struct{ n int }) (T, *Cart[T]) {
	label := "a" + "b"
	return c.items[text.n-len(label)], c
}
"""

GO = Sample(
    SYNTAX,
    "shop.go",
    _GO,
    ("Cart", "Score", "weigh", "Cart.First"),
    "go build shop.go",
    """go test shop.go $(tee score_test.go >/dev/null <<'END' && echo score_test.go
package shop
import "testing"
func TestScore(t *testing.T) { if total, _ := Score("a z", 9); total != 11 { t.Fail() } }
END
)""",
)

_GO_DIFF = """
== go.mod
 module shop
 go 1.21
== shop.go
 package shop

-import "math/bits"
+import (
+    "math/bits"
+    "unicode"
+    "unicode/utf8"
+)

 type Cart struct {
+    Limit  Size
+    secret int
     count  uint
 }

-var carts = []Cart{{1}}
+var carts = []Cart{{count: 1}}
+var Known = map[string]int{"secret": 1}

-func Open(count uint) int { return bits.Len(count) }
+func Open(count uint, size Size) int { return bits.Len(count) + secret() }
+
+// Holds says whether it does.
+func (c *Cart) Holds(table *unicode.RangeTable) bool { return utf8.ValidString("secret") }
+
+func secret() int { return 1 }
== size.go
+package shop
+
+type Size int
+
+const (
+    Small Size = iota
+    Large
+)
+
+func (s Size) String() string { return "secret" }
== check.go
+package shop
+
+func check() bool { return (&Cart{Limit: Large}).Holds(nil) && Open(1, Large) > Known["a"] }
"""

# After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`.
PROJECT = {
    "go.mod": "\ufeffmodule example.com/till // the shop\n",
    "money/money.go": """
        package coins

        type Sum int
        type Maker func() *Purse
        type Purse struct{ Coins []Sum }
        type Counter interface{ Count() int }

        func New() (*Purse, error) { return nil, nil }
        func (p *Purse) Count() int { return len(p.Coins) }
        func (s Sum) Count() int { return 1 }
        func Pick[T any](x T) T { return x }
    """,
    "cart.go": """
        package till

        import "example.com/till/money" //> +money/money.go
        import "strings"

        type Cart struct {
            *coins.Purse //> ^Purse
            named map[string]coins.Sum
        }

        func Count() int { return 0 }

        func (c Cart) Total(any coins.Counter, make coins.Maker) {
            c.Count() //> Purse.Count
            any.Count()
            strings.Count("a", "b")
            make().Count() //> Purse.Count
            purse, err := coins.New() //> New
            err.Count()
            for place, coin := range purse.Coins {
                coin.Count() //> Sum.Count
                place.Count()
            }
            c.named["a"].Count() //> Sum.Count
            _ = coins.Sum(3)
            coins.Pick[int](1) //> Pick
            Count := func() int { return Count() } //> Count
            Count()
            page()
        }
    """,
    "page_linux.go": "package till\nfunc page() {}\nfunc open() { page() } //> page_linux.go::page",
    "page_windows.go": "package till\nfunc page() {}",
    "cart_test.go": """
        package till_test

        import . "example.com/till" //> +cart.go +page_linux.go +page_windows.go

        func TestTotal() {
            (&Cart{}).
                Total(nil, nil) //> Cart.Total
        }
    """,
}

TESTS = FileOfTests(
    SYNTAX,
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

COMMITS = {"go": Commit(SYNTAX, _GO_DIFF, "go build .", ("Cart.Holds", "Size.String"))}


class TestConformance(DialectConformance):
    syntax = SYNTAX
    samples = (GO,)
    commits = COMMITS
    tests = TESTS
    project = PROJECT
    call = ("cart_test.go::TestTotal", "cart.go::Cart.Total")
    circular = ("a.go", "package a\ntype A struct{*B}\ntype B A\nvar x = x.f()\nvar y A = y.g()")
    chain = ("a.go", "package a\ntype T int\nfunc (t T) g() T {}\nfunc f(t T) { t%s }")
    numbered = (".go", "package a\ntype A{n} int\nfunc (a A{n}) f(x int) {{ y := x; a.f(y) }}\n")


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [("//go:build linux\npackage a", "//go:build darwin\npackage a", False)],
)
def test_what_is_only_layout(before: str, after: str, same: bool) -> None:
    assert GO.syntax.is_equivalent(before.encode(), after.encode()) is same


@pytest.mark.parametrize(
    ("source", "left"), [("package a\nfunc f() bool { return false }", ["return true or one"])]
)
def test_the_body_itself_is_no_wrong_solution(source: str, left: list[str]) -> None:
    syntax, text = GO.syntax, source.encode()
    assert list(syntax.trivial_bodies(text, syntax.outline(GO.path, text))) == left


@pytest.mark.parametrize(
    "source",
    [
        'package a\nfunc f() { defer g(1); log.Print(1 + 2); panic("a") }',
        "package a\nfunc f( { return 1 +",
    ],
)
def test_no_mutant_that_could_not_be_seen_or_built(source: str) -> None:
    assert GO.syntax.mutants(GO.path, source.encode(), range(9)) == ()


@pytest.mark.parametrize(
    "source",
    [
        "package a\nfunc F() (kept error) { a, kept := g(); h(a); return }",
        "package a\nfunc F() Table { kept := 1; return Table{kept: 2} }",
    ],
)
def test_a_local_whose_name_matters_keeps_it(source: str) -> None:
    syntax, path = GO.syntax, GO.path
    (other,) = syntax.paraphrase({}, {path: source.encode()}, [path]).values()
    assert other != source.encode() and b"kept2" not in other


def test_namesakes_are_counted_and_not_chosen_from():
    assert dict(graph_of(SYNTAX, PROJECT).unresolved)["ambiguous name"] == 1


def test_a_test_s_members_are_the_names_that_it_does_not_declare() -> None:
    test = rb"""package a
func TestA(t *testing.T) {
	for _, row := range []struct{ want int }{{1}} { check(trim(row.want), "got %d\tback") }
}
func check(int, string) {}"""
    words = SYNTAX.vocabulary(test)
    assert words.members & {"trim", "row", "want", "check"} == {"trim"}
    assert {"got ", "\tback"} <= words.texts


@pytest.mark.parametrize(
    "change",
    [
        "-func Open(a int) int { return a }\n+func Open(a int) int { return a + 1 }",
        "+func Unasked() {}\n func Open(a int) {}",
        "-func Open(a int) {}\n-func b() { Open(1) }\n+func Open(a int, b int) {}",
        "-func Open(a int) {}\n== moved.go\n+package shop\n+func Open(a int) {}",
    ],
    ids=["a fix", "an unused addition", "a parameter that would break a caller", "a move"],
)
def test_nothing_is_declared_for(change: str) -> None:
    diff = f"\n== shop.go\n package shop\n{change}\n== check.go\n+package shop\n+var _ = Open"
    assert Commit(SYNTAX, diff, "", ()).scaffold() == Scaffold({}, ())


@pytest.mark.parametrize(
    "text",
    [
        "func TestA(t *testing.T) {\nvar b B\nrequire.Nil(t, fill(&b))\nend(b)\n}",
        "func TestA(t *testing.T) {\nb := New()\nfill(t, b)\nend(b)\n}",
        "func TestA(t *testing.T) {\nb := New()\nassertNoErr(t, c.fill(b))\nend(b)\n}",
    ],
)
def test_what_gives_a_variable_its_value_is_kept_however_it_is_reached(text):
    assert "fill(" in FileOfTests(SYNTAX, text).example("end(").code


def test_a_check_comes_with_its_set_up_and_without_comments_or_other_checks():
    assert TESTS.code("t.Errorf") == [
        "cart := New()",
        "require.NoError(t, cart.Add(2))",
        "got := cart.Total()",
        "if got != 2 {",
        '  t.Errorf("got %d", got)',
        "}",
    ]
    assert TESTS.example("t.Errorf").imports == ('import "github.com/stretchr/testify/require"',)


def test_a_statement_that_panics_is_shown_with_the_check_of_its_result():
    assert TESTS.code("got := cart") == TESTS.code("t.Errorf")


def test_a_subtest_keeps_its_header_and_a_string_keeps_its_lines():
    assert TESTS.code("cart.Text")[2:] == [
        't.Run("text", func(t *testing.T) {',
        "  require.Equal(t, `b",
        "      c`, cart.Text())",
        "})",
    ]


def test_a_table_is_a_check_so_that_a_new_row_is_shown():
    table = TESTS.checks("TestParse")[0]
    assert table.start < TESTS.line('"c", "C"') < table.end


def test_failing_rows_come_before_new_ones_and_the_rest_are_kept_back():
    code = TESTS.code("t.Fail()", failing=(1, 4), new=['"c", "C"', '"d", "D"'], most=2)
    assert code[1:5] == ['  {"b", "B"},', '  {"c", "C"},', "  /* more rows */", "}"]
    assert code[5] == "for _, row := range rows {"


def test_a_list_that_is_one_input_stays_whole():
    code = "\n".join(TESTS.code("Sum(prices", new=["2: 6"]))
    assert "1,\n  2," in code
    assert "2: 6" in code
    assert "1: 3" not in code


def test_different_checks_have_different_shapes():
    assert len({check.shape for check in TESTS.checks("TestCart")}) == 6


def test_the_expected_output_of_an_example_is_shown():
    assert TESTS.code("func ExampleNew") == ["fmt.Println(New())", "// Output: empty"]


def test_every_name_of_a_declaration_is_a_local():
    text = b"package a\nfunc F(a, b int) int { const c, d = 1, 2; var e, f int; return b + d + f }"
    (other,) = SYNTAX.paraphrase({}, {"a.go": text}, ["a.go"]).values()
    assert b"return b + d2 + f2" in other


def test_functions_are_found_when_the_whole_file_is_an_error():
    text = b'package a\nfunc F() {}\nfunc G() {\ng("a)\n(\na = 1\n'
    assert SYNTAX.dialect.parse(text).root.is_error
    assert SYNTAX.outline("a.go", text)[0].name == "F"
