from stress_stack.backends.cpp.syntax import syntax
from stress_stack.syntax.protocol import TestRemoval
from support.edited_tests import EditingConformance

PROGRAM = b"""\
static void test_sum(void) {
    assert(f(1) == 101);
}

int main(void) {
    test_sum();
    assert(f(2) == 102);
    return 0;
}
"""


class TestCpp(EditingConformance):
    syntax = syntax()
    path = "sums_test.cc"
    text = """
        #include <gtest/gtest.h>

        static int helper() { return 301; }

        TEST(Sums, FIRST) {
          EXPECT_EQ(f(1), 101);
          EXPECT_EQ(f(2), 102);
          EXPECT_EQ(f(3), 103);
        }

        TEST(Sums, SECOND) {
          const Row cases[] = {
            {1, 201},
            {2, 202},
            {3, 203},
          };
          for (const auto& row : cases) {
            EXPECT_EQ(f(row.given), row.wanted);
          }
        }

        TEST(Sums, THIRD) {
          EXPECT_TRUE(f(helper()));
        }
    """
    rules = """
        int kind(int n) {
          if (small(n)) return 1;
          if (large(n)) { return 2; }
          return 0;
        }
    """
    fix = """
        std::string name(const Parts& parts) {
          if (parts.size() > 12) throw std::length_error("too many parts");
          return join(parts, "-");
        }
    """

    def test_a_test_that_is_called_by_name_is_emptied_and_never_copied(self):
        test = self.syntax.test_at(PROGRAM, 1)
        left = self.syntax.without_tests(
            "t.c", PROGRAM, TestRemoval((test,), (), frozenset(), frozenset())
        )
        assert self.numbers(left) == [102] and b"static void test_sum(void)" in left
        assert not self.syntax.can_copy(PROGRAM, test)

    def test_a_program_that_is_one_test_has_the_assertions_of_all_its_functions(self):
        whole = self.syntax.test_at(PROGRAM, 0)
        assert {"101", "102"} <= {value.text for part in whole.parts for value in part.values}
