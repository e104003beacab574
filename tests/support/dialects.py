"""A small, awkward source file for each dialect, and the strict compiler that judges it."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.cpp.syntax import syntax as cpp_syntax
from stress_stack.backends.go.syntax import syntax as go_syntax
from stress_stack.backends.javascript.syntax import syntax as javascript_syntax
from stress_stack.backends.rust.syntax import syntax as rust_syntax
from stress_stack.syntax.protocol import Syntax
from support.sandboxes import require


@dataclass(frozen=True)
class Sample:
    """Each has a public `score`, the only caller of a private `weigh`, with a local `total`."""

    syntax: Syntax
    path: str
    source: bytes
    names: tuple[str, ...]
    check: str = ""
    """Compiles the file, with warnings as errors."""
    run: str = ""
    """Exits with 0 if `score` is right."""


def shell(command: str, folder: Path, files: Mapping[str, bytes]) -> str | None:
    """What it printed, if it failed."""
    require(command.split()[0])
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    own = {"GOCACHE": str(folder.parent / "go-cache"), "GOFLAGS": "", "GOTOOLCHAIN": "local"}
    variables = os.environ | own
    ran = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=variables, capture_output=True, errors="replace"
    )
    return f"{ran.stdout}{ran.stderr}" if ran.returncode else None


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

_RUST = b"""\
//! A shop.
#![no_std]
#![deny(warnings)]

use core::cmp::min;
use core::fmt;

pub struct Cart(pub u8, pub u8);

/// Score rates a word.
#[inline]
pub fn score(word: &str, mut limit: usize) -> usize {
    let mut total = 0;
    limit += 1;
    for letter in word.bytes() {
        if letter == b' ' || total > limit {
            continue;
        }
        total += weigh(letter);
    }
    min(total, word.len() * 9)
}

const fn weigh(value: u8) -> usize {
    match value {
        0..=100 => 2,
        _ => 3,
    }
}

impl Cart {
    pub fn sizes<'a>(&'a self, more: &'a [u8]) -> impl Iterator<Item = u8> + 'a {
        more.iter().map(move |size| size + self.0)
    }
}

impl fmt::Display for Cart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.1;
        write!(out, "{size} none")
    }
}

impl fmt::Debug for Cart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn scores() {
        let expected = 2 + 3;
        assert_eq!(super::score("a z", 9), expected);
    }
}
"""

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

_C = b"""\
/* A shop. */
#include <stddef.h>
#define API(type) type
#define CDECL
#define IS_GAP(letter) ((letter) == ' ')
#ifdef __cplusplus
extern "C" {
#endif

typedef struct { int new; void (CDECL *drop)(void *item); } cart;

static int CDECL weigh(char letter)
{
#ifdef _WIN32
    if (letter < 'f') {
#else
    if (letter < 'e') {
#endif
        return 2;
    }
    return 3;
}

/* Score rates a word. */
API(int) score(const char *word, int limit)
{
    int total = 0;
    size_t at = 0;
    for (at = 0; word[at] != '\\0'; at++)
    {
        if (IS_GAP(word[at]) || total > limit)
        {
            continue;
        }
        total += weigh(word[at]);
    }
    return total;
}

API(const char *) label(const cart *const item, const char *other)
{
    return item->new ? "none" : other;
}

API(cart) copy(const cart *item) { return *item; }
#ifdef __cplusplus
}
#endif
"""

_CPP = b"""\
#define SHOP_API
#define SHOP_NOEXCEPT noexcept
namespace {
int weigh(char letter) { return letter < 'e' ? 2 : 3; }
}  // namespace

namespace shop {
template <typename T>
class SHOP_API Cart {
 public:
  explicit Cart(T first) : m_first(first) { grow(); }
  Cart& operator+=(const T& more) SHOP_NOEXCEPT {
    m_first += more;
    return *this;
  }
  explicit operator bool() const { return m_first != T(); }
  const char* label() const;

 private:
  void grow() { m_first *= 2; }
  T m_first;
};

template <typename T>
const char* Cart<T>::label() const {
  return "none";
}
template class Cart<int>;

// Score rates a word.
SHOP_API int score(const char* word, int limit) {
  int total = 0;
  for (int at = 0; word[at]; at++) {
    if (word[at] == ' ' || total > limit) continue;
    total += weigh(word[at]);
  }
  return total;
}

constexpr int score(int count) { return count + 1; }
}  // namespace shop
"""

C_FLAGS = "-std=c89 -pedantic -Wall -Wextra -Wunused-macros -Werror"
CPP_FLAGS = "-std=c++11 -pedantic -Wall -Wextra -Werror"
SAMPLES = {
    "go": Sample(
        go_syntax(),
        "shop.go",
        _GO,
        ("Cart", "Score", "weigh", "Cart.First"),
        "go build shop.go",
    ),
    "rust": Sample(
        rust_syntax(),
        "shop.rs",
        _RUST,
        ("Cart", "score", "weigh", "Cart.sizes", "Cart.fmt", "Cart.fmt#Debug", "tests.scores"),
        "rustc --edition 2021 --crate-type lib --emit metadata shop.rs",
        "rustc --edition 2021 --test shop.rs && ./shop",
    ),
    "javascript": Sample(
        javascript_syntax(),
        "shop.cjs",
        _JAVASCRIPT,
        ("score", "weigh", "Cart", "Cart.size", "Cart.size#setter", "Cart.empty", "open"),
        "node --check shop.cjs",
        """node -e 'process.exit(require("./shop.cjs").score("a z") - 5)'""",
    ),
    "typescript": Sample(
        javascript_syntax(),
        "shop.ts",
        _TYPESCRIPT,
        ("score", "weigh", "Shop.Cart", "Shop.Cart.label"),
    ),
    "c": Sample(
        cpp_syntax(),
        "shop.c",
        _C,
        ("cart", "weigh", "score", "label", "copy"),
        f"gcc {C_FLAGS} -S shop.c",
        """gcc -w -x c shop.c - <<< 'main() { return score("a z", 9) - 5; }' && ./a.out""",
    ),
    "cpp": Sample(
        cpp_syntax(),
        "shop.cpp",
        _CPP,
        (
            *("weigh", "Cart", "Cart.Cart", "Cart.operator+=", "Cart.operator bool", "Cart.grow"),
            *("Cart.label", "score", "score#int"),
        ),
        f"g++ {CPP_FLAGS} -S shop.cpp",
        """g++ -include shop.cpp -x c++ - <<< 'int main() { return shop::score("a z", 9) - 5; }'"""
        " && ./a.out",
    ),
}
