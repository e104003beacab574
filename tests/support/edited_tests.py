"""What every dialect must do to a file of tests, so that checks can be held back and derived."""

import re

from stress_stack.syntax.protocol import Syntax, TestCopy, TestRemoval
from support.scenario import code


class EditingConformance:
    """A back end's tests subclass this, and give these attributes."""

    syntax: Syntax
    path: str
    text: str
    """Three tests, with the word FIRST, SECOND or THIRD on a line of each. The first asserts 101,
    102 and 103. The second has the rows 201, 202 and 203. The third alone uses `helper`, with 301.
    """
    fix: str
    """Code with the message "too many parts", the separator "-" and the number 12."""
    rules: str
    """Code that returns early if `small(n)`, and after that if `large(...)`."""

    @property
    def source(self):
        return code(self.text).encode()

    def line(self, word):
        return self.source[: self.source.index(word.encode())].count(b"\n") + 1

    def at(self, word):
        return self.syntax.test_at(self.source, self.line(word))

    def without(self, tests=(), parts=(), used_elsewhere=()):
        lines = {self.line(word) for word in ("FIRST", "SECOND", "THIRD")}
        staying = frozenset(lines.difference(*(test.lines for test in tests)))
        removal = TestRemoval(tuple(tests), tuple(parts), staying, frozenset(used_elsewhere))
        return self.syntax.without_tests(self.path, self.source, removal)

    def numbers(self, source):
        assert not self.syntax.dialect.parse(source).broken, source.decode()
        found = (int(value.text) for value in self.syntax.values(source) if value.is_number)
        return sorted(number for number in found if number > 100)

    def test_the_parts_of_a_test_are_its_assertions_or_its_rows(self):
        for word, has_rows, last in (("FIRST", False, 103), ("SECOND", True, 203)):
            test = self.at(word)
            values = [part.values[-1].text for part in test.parts]
            assert (test.has_rows, values) == (has_rows, [str(last - n) for n in (2, 1, 0)])

    def test_single_checks_can_be_taken_out(self):
        parts = (self.at("FIRST").parts[1], self.at("SECOND").parts[2])
        assert self.numbers(self.without(parts=parts)) == [101, 103, 201, 202, 301]

    def test_a_test_takes_its_table_and_its_helper_with_it(self):
        left = self.without([self.at("SECOND"), self.at("THIRD")])
        assert self.numbers(left) == [101, 102, 103]
        assert b"\n\n\n\n" not in left

    def test_a_helper_stays_if_another_file_may_use_it(self):
        left = self.without([self.at("THIRD")], used_elsewhere=["helper"])
        assert 301 in self.numbers(left) and b"THIRD" not in left

    def test_a_copy_has_one_check_with_other_values_and_a_name_of_its_own(self):
        tests = self.at("SECOND"), self.at("FIRST")
        copies = [
            TestCopy(test, test.parts[1], {test.parts[1].values[-1]: f"90{n}"})
            for n, test in enumerate(tests)
        ]
        assert all(self.syntax.can_copy(self.source, test) for test in tests)
        source, places = self.syntax.with_copies(self.source, copies)
        assert self.numbers(source) == [*self.numbers(self.source), 900, 901]
        for number, lines in enumerate(places):
            text = b"\n".join(source.split(b"\n")[lines.start - 1 : lines.stop - 1])
            assert b"90%d" % number in text and text.count(b"derived") == 1

    def test_crlf_line_ends_are_kept(self):
        source = self.source.replace(b"\n", b"\r\n")
        test = self.syntax.test_at(source, self.line("FIRST"))
        removal = TestRemoval((), test.parts[:1], frozenset(), frozenset())
        copied, _ = self.syntax.with_copies(source, [TestCopy(test, test.parts[0], {})])
        for edited in (self.syntax.without_tests(self.path, source, removal), copied):
            assert edited != source and edited.count(b"\n") == edited.count(b"\r\n")

    def test_each_arbitrary_choice_has_a_variation(self):
        source = code(self.fix).encode()
        choices = self.syntax.choices(self.path, source, range(99))
        found = {(choice.kind.value, choice.value) for choice in choices}
        assert found >= {("message", "too many parts"), ("text", "-"), ("number", "12")}
        for choice in choices:
            varied = choice.variation.apply(source)
            assert varied != source and not self.syntax.dialect.parse(varied).broken

    def test_two_early_returns_can_change_places(self):
        source = code(self.rules).encode()
        choices = self.syntax.choices(self.path, source, range(99))
        (choice,) = (each for each in choices if each.kind.value == "precedence")
        varied = choice.variation.apply(source)
        assert re.findall(rb"small|large", varied) == [b"large", b"small"]
        assert not self.syntax.dialect.parse(varied).broken

    def test_each_side_of_a_condition_can_be_left_out(self):
        both = "(small(n) and odd(n))" if self.path.endswith(".py") else "(small(n) && odd(n))"
        source = code(self.rules).replace("small(n)", both).encode()
        choices = self.syntax.choices(self.path, source, range(99))
        varied = (c.variation.apply(source) for c in choices if c.kind.value == "condition")
        assert sorted(re.findall(rb"small|odd", each) for each in varied) == [[b"odd"], [b"small"]]
