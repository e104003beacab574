"""The edges that each language's graph draws, and those that it must not."""

import random
from textwrap import dedent

import pytest

from stress_stack.backends.cpp.syntax import syntax as cpp_syntax
from stress_stack.backends.go.syntax import syntax as go_syntax
from stress_stack.backends.javascript.syntax import syntax as javascript_syntax
from stress_stack.backends.rust.syntax import syntax as rust_syntax
from stress_stack.domain.files import Layout

# After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`.
GO = {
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
RUST = {
    "Cargo.toml": '[package]\nname = "the-till"\n',
    "src/lib.rs": """
        mod cart; //> +src/cart.rs
        #[path = "other/sums.rs"]
        pub mod total; //> +src/other/sums.rs
        pub use crate::cart::*; //> +src/cart.rs
        pub use total::total; //> +src/other/sums.rs
    """,
    "src/other/sums.rs": "pub fn total() -> u8 { 0 }\npub fn len() {}",
    "src/cart/line.rs": """
        pub struct Line;
        impl Line { pub fn len(&self) {} }
        impl super::Cart {
            pub fn first(&self) -> Option<&Line> {
                self.lines[0].len(); //> Line.len
                self.lines.len();
                None
            }
        }
    """,
    "src/cart.rs": """
        mod line; //> +src/cart/line.rs
        pub trait Priced { fn price(&self) {} }
        pub struct Cart { lines: Vec<line::Line> }
        impl Priced for Cart {} //> ^Priced
        impl From<u8> for Cart { fn from(_: u8) -> Self { todo!() } }
        impl From<i8> for Cart { fn from(_: i8) -> Self { todo!() } }
        impl Cart {
            pub fn new() -> Result<Self, ()> {
                Self::check(); //> Cart.check
                Ok(Cart::from(1u8))
            }
            fn check() {}
        }
        fn any<Cart: Priced>(cart: Cart) { cart.price() }
    """,
    "tests/cart.rs": """
        use the_till::{total as sum}; //> +src/lib.rs +src/other/sums.rs
        #[test]
        fn adds() {
            let cart = the_till::Cart::new().unwrap(); //> Cart.new
            assert_eq!(vec![sum(); 2], [0, 0], "{}", 1); //> total
            cart.price(); //> Priced.price
            if let Some(line) = cart.first() { //> Cart.first
                assert!(matches!(line.len(), Some(_) if true)); //> Line.len
            }
            let sum = || 1;
            sum();
            len();
            stringify!(the_till::total());
        }
    """,
}
JAVASCRIPT = {
    "package.json": '{"name": "till", "exports": {".": {"import": "./dist/index.mjs"}}}',
    "base.json": '\ufeff{ // paths\n"compilerOptions": {"paths": {"@/*": ["./src/*"],},}}',
    "tsconfig.json": '{"extends": "./base"}',
    "src/index.ts": """
        export * from "./cart.js"; //> +src/cart.ts
        export { default as sum } from "@/sum"; //> +src/sum/index.ts
    """,
    "src/sum/index.ts": "export default function () {}",
    "src/cart.ts": """
        class Base { total() {} static of() {} }
        export class Cart extends Base { //> ^Base
          constructor(private other: Base | null) {
            super(); //> Base
            this.other.total(); //> Base.total
          }
          total() {
            super.total(); //> Base.total
            [1].map(() => this.total()); //> Cart.total
            [1].map(function () { this.total(); });
          }
        }
        export function open(): Cart { return Cart.of(); } //> Base.of
    """,
    "lib/old.js": """
        function Till() {}
        Till.prototype.ring = function () { this.shut(); }; //> Till.shut
        Till.prototype.shut = function () {};
        function open() {}
        module.exports = { Till, begin: open };
    """,
    "test/cart.test.ts": """
        import * as till from "till"; //> +src/index.ts
        import { sum } from "../src"; //> +src/index.ts +src/sum/index.ts
        import { open } from "node:fs";
        const { Till, begin } = require("../lib/old"); //> +lib/old.js
        let cart;
        beforeEach(() => { cart = till.open(); }); //> src/cart.ts::open
        it("adds", (other) => {
          cart.total(); //> Cart.total
          other.total();
          open();
          begin.call(null); //> lib/old.js::open
          new Till().ring(); //> Till Till.ring
          sum(); //> default
          [1].map((sum) => sum());
        });
    """,
}
CPP = {
    "include/till/cart.h": """
        namespace till {
        struct Base { void ring(); };
        class Cart : public Base { //> ^Base
         public:
          Cart(int size);
          /// All that is owed.
          int total(int from = 0) const;
          void add(int a);
          void add(char a);
          void add(int a, int b);
         private:
          void check();
          std::unique_ptr<Base> base_;
        };
        }
        namespace other { inline void open() {} }
        void open();
    """,
    "src/cart.cpp": """
        #include <till/cart.h> //> +include/till/cart.h
        using namespace till;
        static void log() {}
        void open() { log(); } //> src/cart.cpp::log
        void Base::ring() {}
        Cart::Cart(int size) {}
        void Cart::add(int a) {}
        void Cart::add(char a) {}
        void Cart::add(int a, int b) {}
        void Cart::check() {}
        int Cart::total(int from) const {
          ring(); //> Base.ring
          base_->ring(); //> Base.ring
          base_.ring();
          this->check(); //> Cart.check
        }
    """,
    "src/log.c": "static void log() {}\nvoid unseen() {}",
    "test/cart_test.cpp": """
        #include "till/cart.h" //> +include/till/cart.h
        #include <vector>
        class CartTest : public testing::Test { protected: void fill() {} };
        TEST_F(CartTest, Adds) {
          till::Cart cart(2); //> Cart.Cart
          fill(); //> CartTest.fill
          EXPECT_EQ(cart.total(), 0); //> Cart.total
          cart.add(1, 2); //> Cart.add#int_int
          cart.add(1);
          auto* made = new till::Cart(1); //> Cart.Cart
          made->ring(); //> Base.ring
          open(); //> src/cart.cpp::open
          other::open(); //> include/till/cart.h::open
          std::open();
          log();
          unseen();
        }
    """,
}
SAMPLES = {
    "go": (go_syntax(), GO),
    "rust": (rust_syntax(), RUST),
    "javascript": (javascript_syntax(), JAVASCRIPT),
    "cpp": (cpp_syntax(), CPP),
}
MARKS = {"calls": "", "inherits": "^", "imports": "+"}


def graph_of(language, files, newline="\n"):
    encoded = {path: dedent(text).replace("\n", newline).encode() for path, text in files.items()}
    return SAMPLES[language][0].graph(encoded, Layout(()))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("language", SAMPLES)
def test_each_line_has_the_edges_that_it_lists_and_no_others(language, newline):
    files = SAMPLES[language][1]
    expected = {
        (path, number, target)
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for target in line.partition("//>")[2].split()
    }
    found = set()
    for edge in graph_of(language, files, newline).edges:
        if edge.kind in MARKS:
            place, mark = (edge.source.partition("::")[0], edge.line), MARKS[edge.kind]
            whole = (*place, mark + edge.target)
            found.add(whole if whole in expected else (*place, mark + edge.target.split("::")[-1]))
    assert found == expected


@pytest.mark.parametrize(
    ("language", "caller", "callee"),
    [
        ("go", "cart_test.go::TestTotal", "cart.go::Cart.Total"),
        ("rust", "tests/cart.rs::adds", "src/other/sums.rs::total"),
        ("javascript", "test/cart.test.ts::adds", "src/cart.ts::Cart.total"),
        ("cpp", "test/cart_test.cpp::CartTest.Adds", "src/cart.cpp::Cart.total"),
    ],
)
def test_a_call_belongs_to_the_symbol_around_it(language, caller, callee):
    graph = graph_of(language, SAMPLES[language][1])
    assert (caller, callee) in {(edge.source, edge.target) for edge in graph.edges}
    assert dict(graph.unresolved)["outside the project"]


@pytest.mark.parametrize("language", ["go", "rust", "cpp"])
def test_namesakes_are_counted_and_not_chosen_from(language):
    assert dict(graph_of(language, SAMPLES[language][1]).unresolved)["ambiguous name"] == 1


def test_a_header_gives_a_definition_its_documentation_and_access():
    symbols = {symbol.id: symbol for symbol in graph_of("cpp", CPP).symbols}
    total, check = symbols["src/cart.cpp::Cart.total"], symbols["src/cart.cpp::Cart.check"]
    assert (total.doc, total.public, check.public) == ("All that is owed.", True, False)


@pytest.mark.parametrize(
    ("language", "path", "text"),
    [
        ("go", "a.go", "package a\ntype A struct{*B}\ntype B A\nvar x = x.f()\nvar y A = y.g()"),
        ("rust", "lib.rs", "mod lib; use a::b; use b::a; type T = T; fn f() { a(); T::g() }"),
        ("javascript", "a.js", "export * from './a'; class A extends A {}; new A.B().f()"),
        ("cpp", "a.h", '#include "a.h"\nstruct A : A {}; typedef B B; void f(A a) { a.g(); }'),
    ],
)
def test_a_declaration_that_leads_back_to_itself_calls_nothing(language, path, text):
    graph = graph_of(language, {path: text})
    assert graph.unresolved
    assert not [edge for edge in graph.edges if edge.kind == "calls"]


@pytest.mark.parametrize(
    ("language", "path", "text"),
    [
        ("go", "a.go", "package a\ntype T int\nfunc (t T) g() T {}\nfunc f(t T) { t%s }"),
        ("rust", "a.rs", "struct T; impl T { fn g(&self) -> T {} } fn f(t: T) { t%s }"),
        ("javascript", "a.ts", "class T { g(): T {} }\nfunction f(t: T) { t%s }"),
        ("cpp", "a.cc", "struct T { T g() {} };\nvoid f(T t) { t%s; }"),
    ],
)
def test_a_chain_deeper_than_the_stack_is_followed_to_its_end(language, path, text):
    graph = graph_of(language, {path: text % (".\ng()" * 500)})
    assert sum(edge.kind == "calls" for edge in graph.edges) == 500


@pytest.mark.parametrize("language", SAMPLES)
def test_damaged_files_give_edges_only_between_what_the_graph_has(language):
    chance = random.Random(5)
    for _ in range(25):
        files = {}
        for path, text in SAMPLES[language][1].items():
            start = chance.randrange(len(text))
            noise = chance.choice(["", "\0", "{", ")", "::", '"', "é"])
            files[path] = text[:start] + noise + text[start + chance.randrange(30) :]
        graph = graph_of(language, files)
        known = {file.path for file in graph.files} | {symbol.id for symbol in graph.symbols}
        assert {end for edge in graph.edges for end in (edge.source, edge.target)} <= known
