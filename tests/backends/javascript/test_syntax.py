"""Reading, editing, scaffolding and linking JavaScript and TypeScript."""

import pytest

from stress_stack.backends.javascript.syntax import syntax
from support.dialects import (
    Commit,
    DialectConformance,
    FileOfTests,
    Sample,
    functions,
    named,
)

SYNTAX = syntax()

_JAVASCRIPT = b"""\
#!/usr/bin/env node
'use strict';
const os = require('os');

/** Score rates a word. */
function score(word, { limit = 9 } = {}) {
  let total = 0;
  for (const letter of word) {
    if (letter === ' ' || total > limit) {
      continue;
    }
    total += weigh(letter);
  }
  return total;
}

const weigh = (letter) => (letter < 'e' ? 2 : 3);

class Cart {
  get size() {
    const count = os.EOL.length;
    return { count, label: `${count} none` };
  }
  set size(value) {
    this.count = value;
  }
}

Cart.prototype.empty = function () {
  this.count = 0;
};
exports.open = async () => new Cart();
module.exports = { score, Cart };
"""

JAVASCRIPT = Sample(
    SYNTAX,
    "shop.cjs",
    _JAVASCRIPT,
    ("score", "weigh", "Cart", "Cart.size", "Cart.size#setter", "Cart.empty", "open"),
    "node --check shop.cjs",
    """node -e 'process.exit(require("./shop.cjs").score("a z") - 5)'""",
)

_TYPESCRIPT = b"""\
import { Base } from "./base";

/** Score rates a word. */
export function score(word: string): number;
export function score(word: string[]): number;
export function score(word: string | string[]): number {
  const total = <number>word.length;
  return total > 9 ? weigh(total) : total;
}

function weigh(value: number) {
  return value * 2;
}

export namespace Shop {
  export class Cart extends Base {
    private label = (): string => "none";
  }
}
"""

TYPESCRIPT = Sample(
    SYNTAX,
    "shop.ts",
    _TYPESCRIPT,
    ("score", "weigh", "Shop.Cart", "Shop.Cart.label"),
)

_MODULES_DIFF = """
== index.mjs
-export { open } from './shop.mjs';
+export { open, shut, Cart, SIZES } from './shop.mjs';
+export * from './till.mjs';
+export { moved } from './inner.mjs';
-export const moved = 1;
== shop.mjs
+import { secret } from './inner.mjs';
 export function open() {}
+export const shut = (cart) => secret(cart);
+export const SIZES = [secret()];
+export class Cart {
+  #secret() {}
+  add(item) { this.#secret(item); }
+}
== inner.mjs
+export function secret() {}
+export const moved = 1;
== till.mjs
+export function pay() { return 'secret'; }
== check.mjs
+import { throws } from 'assert';
+import { moved, shut, pay, Cart, SIZES } from './index.mjs';
+for (const call of [shut, pay, new Cart().add, ...SIZES]) throws(call, /not implemented/);
"""

_COMMONJS_DIFF = """
== shop.js
 function open() {}
+function shut() { return 'secret'; }
-module.exports = { open };
+module.exports = { open, shut };
+module.exports.pay = function () { return 'secret'; };
== check.js
+const shop = require('./shop');
+for (const call of [shop.shut, shop.pay]) require('assert').throws(call, /not implemented/);
"""

# After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`.
PROJECT = {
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

TESTS = FileOfTests(
    SYNTAX,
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

COMMITS = {
    "modules": Commit(SYNTAX, _MODULES_DIFF, "node check.mjs", ("shut", "Cart.add", "pay")),
    "commonjs": Commit(SYNTAX, _COMMONJS_DIFF, "node check.js", ("shut", "pay")),
}


class TestConformance(DialectConformance):
    syntax = SYNTAX
    samples = (JAVASCRIPT, TYPESCRIPT)
    commits = COMMITS
    tests = TESTS
    project = PROJECT
    call = ("test/cart.test.ts::adds", "src/cart.ts::Cart.total")
    circular = ("a.js", "export * from './a'; class A extends A {}; new A.B().f()")
    chain = ("a.ts", "class T { g(): T {} }\nfunction f(t: T) { t%s }")
    numbered = (".js", "class A{n} {{ f(x) {{ const y = x; this.f(y) }} }}\n")


@pytest.mark.parametrize("signature", ["export function score(word: string | string[]): number"])
def test_a_signature_is_as_written(signature: str) -> None:
    assert named(TYPESCRIPT, "score").signature == signature


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("(function () { function a() { function b() {} } })();", ["a"]),
        ("export default function () { return <a href={1}>it's</a>; }", ["default"]),
        ("module.exports = { a() {}, b: { c: () => 1 } };", ["a", "b.c"]),
        ("describe('a.b', () => { it('works', () => {}); });", ["a b", "a b.works"]),
    ],
)
def test_other_ways_to_define(source: str, names: list[str]) -> None:
    assert [
        each.name for each in JAVASCRIPT.syntax.outline(JAVASCRIPT.path, source.encode())
    ] == names


@pytest.mark.parametrize(
    ("sample", "before", "after", "same"),
    [
        (TYPESCRIPT, "f('a', [1,])", 'f("a", [1]);', True),
        (TYPESCRIPT, "let a: A; type A = 1", "let a: B; export type B = 2", True),
        (JAVASCRIPT, "function f() { return a }", "function f() { return\na }", False),
        (JAVASCRIPT, "`a ${b} c`", "`a ${d} c`", False),
    ],
)
def test_what_is_only_layout(sample: Sample, before: str, after: str, same: bool) -> None:
    assert sample.syntax.is_equivalent(before.encode(), after.encode()) is same


@pytest.mark.parametrize(("source", "left"), [("function f() { /* nothing */ }", [])])
def test_the_body_itself_is_no_wrong_solution(source: str, left: list[str]) -> None:
    syntax, text = JAVASCRIPT.syntax, source.encode()
    assert list(syntax.trivial_bodies(text, syntax.outline(JAVASCRIPT.path, text))) == left


@pytest.mark.parametrize(
    "source", ["function f(a) { if (typeof a === 'string') throw new Error('a' + 1); }"]
)
def test_no_mutant_that_could_not_be_seen_or_built(source: str) -> None:
    assert TYPESCRIPT.syntax.mutants(TYPESCRIPT.path, source.encode(), range(9)) == ()


@pytest.mark.parametrize("source", ["export function f() { const kept = 1; return { kept }; }"])
def test_a_local_whose_name_matters_keeps_it(source: str) -> None:
    syntax, path = JAVASCRIPT.syntax, JAVASCRIPT.path
    (other,) = syntax.paraphrase({}, {path: source.encode()}, [path]).values()
    assert other != source.encode() and b"kept2" not in other


def test_a_typescript_cut_suits_the_type_checker() -> None:
    sample = TYPESCRIPT
    score, weigh = (
        sample.syntax.cut(sample.source, functions(sample)[n]) for n in ("score", "weigh")
    )
    assert score.startswith(b"// @ts-nocheck\n")
    assert b"@ts-nocheck" not in weigh and b"void [value];\n  return ((): any =>" in weigh


@pytest.mark.parametrize("text", ['it("a", () => {\nconst b = fill();\nend(`${b.c}`);\n})'])
def test_what_gives_a_variable_its_value_is_kept_however_it_is_reached(text):
    assert "fill(" in FileOfTests(SYNTAX, text).example("end(").code


def test_a_hook_is_shown_and_a_title_is_not():
    example = TESTS.example("add(-1)")
    assert example.imports == ('import { Cart } from "../src";',)
    assert example.code.split("\n") == [
        "let cart;",
        "beforeEach(() => { cart = new Cart(); });",
        "await cart.add(1);",
        "expect(() => {",
        "  cart.add(-1);",
        "}).toThrow();",
    ]
    assert TESTS.code("is short") == ['expect(parse("")).toBe(0)']


@pytest.mark.parametrize(
    ("place", "shown", "hidden"),
    [("assert.equal", '["2", 2]', '["1", 1]'), ("should.equal", "{ a: 2 }", "{ a: 1 }")],
)
def test_tests_made_from_a_table_show_the_row_that_fails(place, shown, hidden):
    code = TESTS.example(place, failing=(1,)).code
    assert (place in code, shown in code, hidden in code) == (True, True, False)
