"""Reading and editing a language with no back end, by its indentation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress_stack.backends.language import language
from stress_stack.backends.other_languages import OTHER_LANGUAGES
from stress_stack.syntax.protocol import TestCopy, TestRemoval

RUBY = language("ruby").syntax
CART = b"""\
require "json"

class Cart
  # Sums them, if a < b.
  def total(prices)
    raise ArgumentError, "no prices for #{@owner}" if prices.size < 1
    text = <<~TEXT
a + b
    TEXT
    prices.sum + 20
  end

  def self.empty?
    true
  end
end
"""
SPEC = b"""\
describe Cart do
  context "when full" do
    # It costs 23.
    it "sums" do
      cart = Cart.new("ann")
      expect(cart.total([3])).to eq(23)
      expect(cart.total([4]))
        .to eq(24)
    end
  end

  it "is empty" do
    expect(Cart.empty?).to be true
  end
end
"""


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_the_outline_and_the_mutants_skip_comments_and_strings(ending):
    source = CART.replace(b"\n", ending)
    outline = [(each.name, each.start, each.end) for each in RUBY.outline("a.rb", source)]
    assert outline == [("Cart", 3, 16), ("Cart.total", 5, 11), ("Cart.empty?", 13, 15)]
    assert [(m.line, m.replacement) for m in RUBY.mutants("a.rb", source, range(99))] == [
        *((6, "<="), (6, "2"), (10, "-"), (10, "21"), (14, "false"))
    ]
    assert RUBY.is_equivalent(CART, source.replace(b"Sums", b"Adds"))
    assert not RUBY.is_equivalent(CART, CART.replace(b"no prices", b"no  prices"))


def test_texts_and_numbers_are_choices_that_a_test_might_demand():
    choices = RUBY.choices("a.rb", CART.replace(b" for #{@owner}", b""), range(99))
    assert [(each.kind, each.value) for each in choices] == [
        ("message", "no prices"),
        ("number", "20"),
    ]


def test_a_test_is_removed_with_its_comment_and_its_emptied_group():
    test = RUBY.test_at(SPEC, 4)
    assert [[value.text for value in part.values] for part in test.parts] == [
        ["3", "23"],
        ["4", "24"],
    ]
    left = RUBY.without_tests("a.rb", SPEC, TestRemoval((test,), (), frozenset({12}), frozenset()))
    assert b"23" not in left and b"when full" not in left and b"is empty" in left
    assert left.count(b"end") == 2


def test_a_copy_has_its_own_title_and_values():
    test = RUBY.test_at(SPEC, 4)
    copy = TestCopy(test, test.parts[0], {test.parts[0].values[0]: "6"})
    text, (lines,) = RUBY.with_copies(SPEC, [copy])
    assert [text.split(b"\n")[number - 1].strip() for number in lines] == [
        *(b'it "sums derived 1" do', b'cart = Cart.new("ann")'),
        *(b"expect(cart.total([6])).to eq(23)", b"end"),
    ]


def test_checks_in_no_test_make_their_file_one_test():
    source = b"use Test::More;\nis(total(3), 23, 'sums');\n{\n  ok(total(4));\n}\ndone_testing;\n"
    test = language("perl").syntax.test_at(source, 2)
    assert test.is_whole_file
    assert [[value.text for value in part.values] for part in test.parts] == [["3", "23"], ["4"]]


@given(
    st.sampled_from([*OTHER_LANGUAGES, ".calc"]),
    st.lists(st.sampled_from(SPEC.split(b" "))),
    st.binary(),
)
def test_no_text_is_an_error(name, words, noise):
    syntax, source = language(name).syntax, b" ".join(words) + noise
    lines = syntax.code_lines(source)
    assert all(each.start <= each.end for each in syntax.outline("a", source))
    assert all(each.apply(source) != source for each in syntax.mutants("a", source, lines))
    for test in filter(None, (syntax.test_at(source, line) for line in lines)):
        assert test.first_line <= test.last_line
