import operator
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress_stack.domain.globs import matches
from stress_stack.spec.expression_fields import TASK_FIELDS
from stress_stack.spec.expressions import (
    MAX_DEPTH,
    ExpressionError,
    parse_predicate,
    parse_rule,
)

ROW = {"source": "history", "path": "a/b.py", "lines": 5, "files": 1, "date": "2024-03-01"}
COMPARATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('lines >= 5 and date >= "2024-01-01" and not path ~ "**/vendor/**"', True),
        ("lines > 5", False),
        ("4.5 < lines AND lines > files", True),
        ("lines == 5 or lines == 1 and files == 9", True),
        ("(lines == 5 or lines == 1) and files == 9", False),
        ("not lines == 1 and files == 9", False),
        ("source in ['hunt', 'history',]", True),
        ('source not in ["hunt", "history"]', False),
        ("strength != 1", False),
        ("strength not in [1]", False),
        ("not strength > 0.5", True),
    ],
)
def test_predicates(text, expected):
    assert parse_predicate(text, TASK_FIELDS).test({**ROW, "strength": None}) is expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("**/vendor/**", "vendor/x", True),
        ("**/vendor/**", "a/b/vendor/c/x", True),
        ("**/vendor/**", "myvendor/x", False),
        ("*.py", "a/b.py", False),
        ("**.py", "a/b.py", True),
        ("a/**/b.py", "a/b.py", True),
        ("a?b", "a/b", False),
        ("v[0-9].[!c]", "v1.h", True),
        ("v[0-9].[!c]", "v1.c", False),
        ("a[", "a[", True),
        ("a.py", "a.pyc", False),
        ("*a" * 200 + "b", "a" * 400, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_globs(pattern, path, expected):
    assert matches(pattern, path) is expected


@pytest.mark.parametrize(
    ("parse", "text", "offset", "words"),
    [
        (parse_predicate, "line > 1", 0, 'unknown field "line". Did you mean "lines"?'),
        (parse_predicate, 'source == "histroy"', 10, 'Did you mean "history"?'),
        (parse_predicate, 'source in ["hunt", "x"]', 19, "Choose from: history, release"),
        (parse_predicate, "source == history", 10, 'put it in quotes: "history"'),
        (parse_predicate, 'source ~ "x*"', 9, "never matches"),
        (parse_predicate, 'lines > "5"', 8, 'lines is a whole number, but "5" is text'),
        (parse_predicate, 'date > "2024-02-30"', 7, "not a date"),
        (parse_predicate, 'date > "20240101"', 7, "not a date"),
        (parse_predicate, "date > 2024-01-01", 11, "Put a date in quotes"),
        (parse_predicate, 'path < "b"', 0, "no order"),
        (parse_predicate, 'lines ~ "5"', 0, "needs a text field"),
        (parse_predicate, '"source" == "history"', 0, "both sides are constants"),
        (parse_predicate, "lines = 1", 6, '"=="'),
        (parse_predicate, "1 < lines < 9", 10, 'join comparisons with "and"'),
        (parse_predicate, 'path == "a', 8, "never closed"),
        (parse_predicate, "lines >", 7, "ends too early"),
        (parse_predicate, "", 0, "ends too early"),
        (parse_predicate, "lines and files > 1", 0, "lines is not a condition"),
        (parse_predicate, "strength > 0.5", 0, "not known here"),
        (parse_predicate, "count() > 1", 0, "about all tasks"),
        (parse_predicate, "__import__('os') == 1", 0, "unknown function"),
        (parse_predicate, "not " * 400 + "lines > 1", 128, "nests at most 32"),
        (parse_predicate, "(" * 900 + "lines > 1" + ")" * 900, 32, "nests at most 32"),
        (parse_predicate, "lines > 1" + " or lines > 1" * 200, 0, "at most 2000 characters"),
        (parse_predicate, "lines > " + "9" * 400, 8, "at most 15 digits"),
        (parse_rule, "lines > 1", 0, "inside an aggregate"),
        (parse_rule, "cuont() > 1", 0, 'Did you mean "count"?'),
        (parse_rule, "count(count() > 1) > 1", 6, "about one"),
        (parse_rule, "mean(path) > 1", 5, "needs a number"),
        (parse_rule, "distinct() > 1", 0, "needs a field"),
        (parse_rule, "share(lines > 1) > 50", 19, "from 0 to 1"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_is_placed_and_explained(parse, text, offset, words):
    with pytest.raises(ExpressionError) as raised:
        parse(text)
    assert words in raised.value.reason
    assert raised.value.offset == offset


def test_the_deepest_expression_allowed_works():
    assert parse_predicate("(files > 0 and " * MAX_DEPTH + "lines > 1" + ")" * MAX_DEPTH).test(ROW)


def test_a_rule_describes_itself_and_can_be_sent_to_a_worker():
    rule = parse_rule('count(source == "history") >= 4 or mean(strength) > 0.5 or max(lines) < 2')
    rule = pickle.loads(pickle.dumps(rule))
    assert rule.fields == {"source", "strength", "lines"}
    assert rule.describe([ROW] * 3) == (
        'count(source == "history") is 3, mean(strength) is undefined, max(lines) is 5'
    )


@pytest.mark.parametrize(
    "text",
    [
        "count() >= 3",
        "count() > 2",
        "not count() < 3",
        "distinct(lines) == 3",
        "count() in [3, 9]",
        "count() >= 1 and max(lines) >= 2",
        "not (count() < 3 or count() > 7)",
        "mean(lines) >= 1",
        "share(lines > 0) >= 0.6 and count() >= 3",
    ],
)
def test_shortfall_shrinks_with_each_row_that_helps(text):
    rule, rows = parse_rule(text), [{"lines": lines} for lines in range(3)]
    steps = [rule.shortfall(rows[:count]) for count in range(4)]
    assert steps[0] > steps[1] > steps[2] > steps[3] == 0


def conditions(operands):
    """Pairs of an expression's text and the same thing as a Python function."""

    def compare(operand, sign, number):
        def holds(rows):
            value = operands[operand](rows)
            return value is not None and COMPARATORS[sign](value, number)

        return f"{operand} {sign} {number}", holds

    def extend(inner):
        return st.one_of(
            inner.map(lambda a: (f"not ({a[0]})", lambda rows: not a[1](rows))),
            st.builds(
                lambda word, a, b: (
                    f"({a[0]}) {word} ({b[0]})",
                    lambda rows: (all if word == "and" else any)([a[1](rows), b[1](rows)]),
                ),
                st.sampled_from(["and", "or"]),
                inner,
                inner,
            ),
        )

    names, signs = st.sampled_from(list(operands)), st.sampled_from(list(COMPARATORS))
    return st.recursive(st.builds(compare, names, signs, st.integers(0, 4)), extend, max_leaves=6)


ROWS = st.fixed_dictionaries({"lines": st.integers(0, 4), "files": st.none() | st.integers(0, 4)})
AGGREGATES = {
    "count()": len,
    "count(lines > 1)": lambda rows: sum(row["lines"] > 1 for row in rows),
    "distinct(files)": lambda rows: len({row["files"] for row in rows} - {None}),
    "min(lines)": lambda rows: min((row["lines"] for row in rows), default=None),
}


@given(conditions({name: operator.itemgetter(name) for name in ("lines", "files")}), ROWS)
def test_a_predicate_means_what_python_would(condition, row):
    text, expected = condition
    assert parse_predicate(text).test(row) == expected(row)


@given(conditions(AGGREGATES), st.lists(ROWS, max_size=5))
def test_shortfall_is_zero_exactly_when_a_rule_holds(condition, rows):
    text, expected = condition
    rule = parse_rule(text)
    assert rule.holds(rows) == expected(rows) == (rule.shortfall(rows) == 0)
    assert rule.shortfall(rows) >= 0


ATOMS = st.sampled_from(
    [*TASK_FIELDS, "1", '"easy"', '"2024-01-01"', "count()", "max(lines)", "(lines > 1)", "[1]"]
)


@given(ATOMS, st.sampled_from([*COMPARATORS, "~", "in", "and", "not"]), ATOMS)
def test_what_passes_the_checker_runs(left, sign, right):
    row = {**dict.fromkeys(TASK_FIELDS, "x"), **ROW, "strength": 0.5}
    text = f"count({left} {sign} {right}) == 1"
    try:
        rule = parse_rule(text)
    except ExpressionError as error:
        assert 0 < error.offset < len(text)
    else:
        assert rule.holds([row]) == (rule.shortfall([row]) == 0)
