"""Reading, editing, scaffolding and linking C and C++."""

import pytest

from stress_stack.backends.cpp.syntax import syntax
from support.dialects import (
    Commit,
    DialectConformance,
    FileOfTests,
    Sample,
    graph_of,
    named,
)

SYNTAX = syntax()

C_FLAGS = "-std=c89 -pedantic -Wall -Wextra -Wunused-macros -Werror"
CPP_FLAGS = "-std=c++11 -pedantic -Wall -Wextra -Werror"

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

C = Sample(
    SYNTAX,
    "shop.c",
    _C,
    ("cart", "weigh", "score", "label", "copy"),
    f"gcc {C_FLAGS} -S shop.c",
    """gcc -w -x c shop.c - <<< 'main() { return score("a z", 9) - 5; }' && ./a.out""",
)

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

CPP = Sample(
    SYNTAX,
    "shop.cpp",
    _CPP,
    (
        *("weigh", "Cart", "Cart.Cart", "Cart.operator+=", "Cart.operator bool", "Cart.grow"),
        *("Cart.label", "score", "score#int"),
    ),
    f"g++ {CPP_FLAGS} -S shop.cpp",
    """g++ -include shop.cpp -x c++ - <<< 'int main() { return shop::score("a z", 9) - 5; }'"""
    " && ./a.out",
)

_C_DIFF = """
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

_CPP_DIFF = """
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

# After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`.
PROJECT = {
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

TESTS = FileOfTests(
    SYNTAX,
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

COMMITS = {
    "c": Commit(SYNTAX, _C_DIFF, f"gcc {C_FLAGS} shop.c till.c check.c", ("fill",)),
    "cpp": Commit(
        SYNTAX,
        _CPP_DIFF,
        f"g++ {CPP_FLAGS} shop.cpp check.cpp",
        ("Cart.add#const_char", "Cart.pay", "Till.~Till", "Till.operator=="),
    ),
}


class TestConformance(DialectConformance):
    syntax = SYNTAX
    samples = (C, CPP)
    commits = COMMITS
    tests = TESTS
    project = PROJECT
    call = ("test/cart_test.cpp::CartTest.Adds", "src/cart.cpp::Cart.total")
    circular = ("a.h", '#include "a.h"\nstruct A : A {}; typedef B B; void f(A a) { a.g(); }')
    chain = ("a.cc", "struct T { T g() {} };\nvoid f(T t) { t%s; }")
    numbered = (".cpp", "struct A{n} {{ void f(int x) {{ int y = x; f(y); }} }};\n")


@pytest.mark.parametrize(
    ("sample", "signature"),
    [
        (C, "API(int) score(const char *word, int limit)"),
        (CPP, "SHOP_API int score(const char* word, int limit)"),
    ],
)
def test_a_signature_is_as_written(sample: Sample, signature: str) -> None:
    assert named(sample, "score").signature == signature


@pytest.mark.parametrize(
    ("sample", "source", "names"),
    [
        (CPP, "TEST(Shop, Opens) {}\nTEST_F(Shop, Shuts) {}", ["Shop.Opens", "Shop.Shuts"]),
        (CPP, 'NS_BEGIN\nDEPRECATED("no") std::string A::b() const LOCKED(m) {}', ["A.b"]),
        (C, "#if 0\nint a() { it's\n#elif X\nint b() {}\n#else\nint b() {}\n#endif", ["b", "b#2"]),
        (CPP, "namespace a_rather_long_name_for_such_a_small_thing { int f() {} }", ["f"]),
        (C, "int (*pick(int a))(void) { return 0; }", ["pick"]),
    ],
)
def test_other_ways_to_define(sample: Sample, source: str, names: list[str]) -> None:
    assert [each.name for each in sample.syntax.outline(sample.path, source.encode())] == names


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("#ifdef A\nint a;\n#endif", "#ifdef B\nint a;\n#endif", False),
        ("API(int) f(void);", "LOCAL(int) f(void);", False),
    ],
)
def test_what_is_only_layout(before: str, after: str, same: bool) -> None:
    assert C.syntax.is_equivalent(before.encode(), after.encode()) is same


@pytest.mark.parametrize(("source", "left"), [("char *f(int a) { (void)a; return NULL; }", [])])
def test_the_body_itself_is_no_wrong_solution(source: str, left: list[str]) -> None:
    syntax, text = C.syntax, source.encode()
    assert list(syntax.trivial_bodies(text, syntax.outline(C.path, text))) == left


@pytest.mark.parametrize(
    "source",
    [
        "void f(char *p) { char b[8]; int n = 0; n = g(b); free(p); }",
        "int f(int a) {\n#ifdef FAST\n  return a + 1;\n#endif\n}",
    ],
)
def test_no_mutant_that_could_not_be_seen_or_built(source: str) -> None:
    assert C.syntax.mutants(C.path, source.encode(), range(9)) == ()


@pytest.mark.parametrize(
    "source", ["#define NEXT (kept + 1)\nint f(void) { int kept = 1; return NEXT; }"]
)
def test_a_local_whose_name_matters_keeps_it(source: str) -> None:
    syntax, path = C.syntax, C.path
    (other,) = syntax.paraphrase({}, {path: source.encode()}, [path]).values()
    assert other != source.encode() and b"kept2" not in other


def test_namesakes_are_counted_and_not_chosen_from():
    assert dict(graph_of(SYNTAX, PROJECT).unresolved)["ambiguous name"] == 1


def test_a_header_gives_a_definition_its_documentation_and_access():
    symbols = {symbol.id: symbol for symbol in graph_of(SYNTAX, PROJECT).symbols}
    total, check = symbols["src/cart.cpp::Cart.total"], symbols["src/cart.cpp::Cart.check"]
    assert (total.doc, total.public, check.public) == ("All that is owed.", True, False)


def test_a_fixture_is_shown_with_its_case():
    example = TESTS.example("cart.total")
    assert example.code == 'cart.add(1);\nEXPECT_EQ(cart.total(), 5) << "total";'
    assert example.definitions == ("struct CartTest : testing::Test { Cart cart; };",)
    assert example.imports == ('#include "till/cart.h"',)


def test_a_section_is_shown_without_the_sections_before_it():
    text = 'TEST_CASE("a") {\nC c;\nSECTION("b") {\nc.add(2);\n}\nSECTION("c") {\nCHECK(c);\n}\n}'
    assert FileOfTests(SYNTAX, text).code("CHECK") == ["C c;", "{", "CHECK(c);", "}"]


def test_an_expected_call_needs_what_follows_it():
    assert TESTS.code("EXPECT_CALL")[-1] == "sell(bell);"


def test_a_variable_declared_early_and_a_check_that_changes_it_are_kept():
    assert TESTS.code("list_size") == [
        "list *items = NULL;",
        "items = list_new();",
        "TEST_ASSERT_TRUE(list_push(items, 1));",
        "assert(list_size(items) == 1);",
    ]


def test_a_line_outside_every_function_has_no_example():
    assert TESTS.example("struct CartTest") is None
