"""A commit's tests compile against its parent's scaffold, which holds none of its answer."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from stress_stack.domain.files import Layout
from stress_stack.syntax.protocol import Scaffold
from support.dialects import C_FLAGS, CPP_FLAGS, SAMPLES, shell


@dataclass(frozen=True)
class Commit:
    language: str
    diff: str
    """Files, each under `== path`, with `+` and `-` lines. Only the answer says `secret`."""
    command: str
    stubs: tuple[str, ...]

    def files(self, sign: str) -> dict[str, bytes]:
        found = {}
        for part in self.diff.split("\n== ")[1:]:
            path, *lines = part.rstrip().split("\n")
            if kept := [line[1:] for line in lines if line[:1] in ("", " ", sign)]:
                found[path] = "\n".join([*kept, ""]).encode()
        return found

    def scaffold(self, newline: bytes = b"\n") -> Scaffold:
        before, after = (
            {path: text.replace(b"\n", newline) for path, text in self.files(sign).items()}
            for sign in "-+"
        )
        tests = tuple(path for path in after if "check" in path)
        layout = Layout((".go", ".rs", "js", ".ts", ".c", ".h", ".cpp"), test_files=tests)
        return SAMPLES[self.language].syntax.scaffold(before, after, layout, tests)


_GO = """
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

_RUST = """
== src/lib.rs
 //! A shop.
 #![deny(warnings)]
+mod till;
+pub use till::{Coin, Till, moved};
-pub fn moved() {}
-use std::fmt::Debug;
+use std::{fmt::Debug, str::FromStr};

 pub enum Size {
-    Small
+    Small,
+    Large(u8),
 }

-#[derive(Debug)]
 pub struct Cart {
     pub count: u8,
+    pub label: Option<String>,
+    pub coin: Coin,
 }

 impl Cart {
     pub fn new(size: Size, _: &dyn Debug) -> Self {
         match size {
-            Size::Small => Self { count: 1 },
+            Size::Small | Size::Large(_) => Self { count: 1, label: None, coin: Coin::Penny },
         }
     }
-    fn count(&self) -> u8 { self.count }
+    pub fn count(&self) -> u8 { self.count }
+
+    /// Pays.
+    pub fn pay(&self) -> Till { secret() }
 }
+
+impl Debug for Cart {
+    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { Ok(()) }
+}
+
+impl FromStr for Cart {
+    type Err = ();
+    fn from_str(text: &str) -> Result<Self, ()> { text.parse::<u8>().map_err(drop)?; Err(()) }
+}
+
+fn secret() -> Till { Till::new() }
== src/till.rs
+pub struct Till;
+#[derive(Debug)]
+pub enum Coin { Foreign(u8), Penny }
+pub fn moved() {}
+
+impl Till {
+    pub fn new() -> Self { Till::secret() }
+    fn secret() -> Self { Till }
+}
== tests/check.rs
+pub fn check(cart: shop::Cart) {
+    let _ = (cart.pay(), cart.count(), cart.label, cart.coin, shop::moved(), shop::Size::Large(1));
+    let _: (shop::Till, Result<shop::Cart, ()>) = (shop::Till::new(), "1".parse());
+}
"""

_MODULES = """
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

_COMMON = """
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

_C = """
== shop.h
 #ifndef SHOP_H
 #define SHOP_H
+#include <stddef.h>
 #define API(type) type
+#define IS_FULL(item) ((item)->secret)
-enum size { SMALL };
+enum size { SMALL, LARGE };
 typedef struct {
     int count;
+    size_t limit;
 } cart;
 #ifdef _WIN32
 API(int) windows(void);
 #endif
+/* Fills it. */
+API(cart *) fill(cart *item, enum size size);
-API(int) start(int count);
+API(int) start(int count, int more);
 #endif
== shop.c
 #include "shop.h"
+static int secret(void) { return 1; }
-API(int) start(int count) { return count; }
+API(int) start(int count, int more) { return count + more; }
+API(cart *) fill(cart *item, enum size size) { return item + size + secret(); }
== till.c
+#include "shop.h"
+int secret_too;
== check.c
+#include "shop.h"
+int main(void) { cart a; a.limit = 1; return start(1, 2) + IS_FULL(fill(&a, LARGE)); }
"""

_CPP = """
== shop.h
 #pragma once
+#include "till.h"
 namespace shop {
 class Cart {
  public:
   int add(int count);
+  int add(const char* name);
+  Till pay() const;

  private:
+  int secret() const;
 };
 }
== till.h
+#pragma once
+namespace shop {
+class Till {
+ public:
+  Till() : m_sum(0) {}
+  ~Till() { secret(); }
+  bool operator==(const Till& other) const { return m_sum == other.secret(); }
+
+ private:
+  int secret() const { return 1; }
+  int m_sum;
+};
+}
== shop.cpp
 #include "shop.h"
 namespace shop {
 int Cart::add(int count) { return count; }
+int Cart::secret() const { return 1; }
+int Cart::add(const char* name) { return *name + secret(); }
+Till Cart::pay() const { secret(); return {}; }
 }
== check.cpp
+#include "shop.h"
+int main() { shop::Cart cart; return cart.add("a") + (cart.pay() == shop::Till()); }
"""

_RUSTC = "rustc --edition 2021 --crate-type lib --emit metadata"
COMMITS = {
    "go": Commit("go", _GO, "go build .", ("Cart.Holds", "Size.String")),
    "rust": Commit(
        "rust",
        _RUST,
        f"{_RUSTC} --crate-name shop src/lib.rs && {_RUSTC} --extern shop=libshop.rmeta tests/*.rs",
        ("Cart.pay", "Cart.from_str", "Till.new"),
    ),
    "modules": Commit("javascript", _MODULES, "node check.mjs", ("shut", "Cart.add", "pay")),
    "commonjs": Commit("javascript", _COMMON, "node check.js", ("shut", "pay")),
    "c": Commit("c", _C, f"gcc {C_FLAGS} shop.c till.c check.c", ("fill",)),
    "cpp": Commit(
        "cpp",
        _CPP,
        f"g++ {CPP_FLAGS} shop.cpp check.cpp",
        ("Cart.add#const_char", "Cart.pay", "Till.~Till", "Till.operator=="),
    ),
}
every_commit = pytest.mark.parametrize("commit", COMMITS.values(), ids=COMMITS)


@every_commit
def test_the_new_tests_compile_only_with_the_scaffold(commit: Commit, tmp_path: Path) -> None:
    scaffold = commit.scaffold()
    tests = {path: text for path, text in commit.files("+").items() if "check" in path}
    assert shell(commit.command, tmp_path, commit.files("-") | tests) is not None
    shown = b"\n".join(scaffold.edits.values()).decode()
    assert shell(commit.command, tmp_path, scaffold.edits) is None, shown
    assert "secret" not in shown
    assert tuple(symbol.name for symbol in scaffold.symbols) == commit.stubs


@every_commit
def test_line_ends_are_kept(commit: Commit) -> None:
    plain = commit.scaffold().edits
    assert commit.scaffold(b"\r\n").edits == {
        p: t.replace(b"\n", b"\r\n") for p, t in plain.items()
    }


def test_inline_tests_and_examples_ask_too() -> None:
    before = {"src/lib.rs": b"fn old() {}\n"}
    after = b"""fn old() { secret() }
fn secret() {}
fn tested() { secret() }
/// ```
/// shop::shown();
/// ```
pub fn shown() { secret() }
#[test]
fn check() { tested() }
"""
    syntax = SAMPLES["rust"].syntax
    scaffold = syntax.scaffold(before, {"src/lib.rs": after}, Layout((".rs",)), ["src/lib.rs"])
    assert [symbol.name for symbol in scaffold.symbols] == ["tested", "shown"]
    assert b"check" not in scaffold.edits["src/lib.rs"]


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
    assert Commit("go", diff, "", ()).scaffold() == Scaffold({}, ())
