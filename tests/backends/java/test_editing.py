from stress_stack.backends.java.syntax import syntax
from stress_stack.domain.symbols import Cases
from support.edited_tests import EditingConformance


class TestJava(EditingConformance):
    syntax = syntax()
    path = "SumsTest.java"
    text = """
        package sums;

        import java.util.Collections;
        import java.util.stream.Stream;

        class SumsTest {
            Object helper() { return Collections.nCopies(301, "a"); }

            @Test
            void FIRST() {
                assertEquals(f(1), 101);
                int got = f(2);
                assertThat(got).isEqualTo(102);
                assert f(3) == 103;
            }

            static Stream<Arguments> rows() {
                return Stream.of(
                    arguments(1, 201),
                    arguments(2, 202),
                    arguments(3, 203)
                );
            }

            @ParameterizedTest
            @MethodSource("rows")
            void SECOND(int given, int wanted) {
                assertEquals(wanted, f(given));
            }

            /** It needs the helper. */
            @Test
            void THIRD() {
                assertEquals(1, g(helper()));
            }
        }
    """
    rules = """
        class Rules {
            int kind(int n) {
                if (small(n)) {
                    return 1;
                }
                if (large(n)) {
                    return 2;
                }
                return 0;
            }
        }
    """
    fix = """
        class Fix {
            String name(List<String> parts) {
                if (parts.size() > 12) {
                    throw new IllegalArgumentException("too many parts");
                }
                return String.join("-", parts);
            }
        }
    """

    def test_a_copy_has_one_check_with_other_values_and_a_name_of_its_own(self):
        """A copy can't have a method of rows to itself, but it can have an annotation."""
        assert not self.syntax.can_copy(self.source, self.at("SECOND"))
        rows = (
            "@ValueSource(ints = {\n            201,\n            202,\n            203\n        })"
        )
        self.text = self.text.replace('@MethodSource("rows")', rows)
        super().test_a_copy_has_one_check_with_other_values_and_a_name_of_its_own()

    def test_each_cell_of_a_csv_row_is_a_value(self):
        source = b"""class A { @CsvSource({"-2, 3.5, 'a, b', 4 c"}) void takes() {} }"""
        values = [(each.text, each.is_number) for each in self.syntax.values(source)]
        assert values == [("2", True), ("3.5", True), ("a, b", False), ("4 c", False)]

    def test_nothing_is_left_unused(self):
        left = self.without([self.at("THIRD")], [self.at("FIRST").parts[1]])
        assert b"Collections" not in left and b"int got" not in left

    def test_a_parametrized_test_is_quoted_with_its_header_and_only_the_chosen_row(self):
        rows = Cases((1,), frozenset({self.line("202")}), 1)
        example = self.syntax.example(self.source, self.at("SECOND").statements, rows)
        assert "arguments(2, 202)" in example.code and "void SECOND(int given" in example.code
        assert "201" not in example.code and "203" not in example.code
        assert example.imports == ("package sums;", "import java.util.stream.Stream;")
