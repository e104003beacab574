from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from stress_stack.tasks.quotas import Quotas, Selector

HISTORY = 'count(source == "history") >= 2'
ROW = st.fixed_dictionaries(
    {"source": st.sampled_from(["history", "excision"]), "module": st.sampled_from("abcd")}
)


def rows(text):
    """ "ha eb" is a history task in module a, then an excision in b."""
    names = {"h": "history", "e": "excision"}
    return [{"source": names[word[0]], "module": word[1]} for word in text.split()]


def test_the_best_ranked_win_unless_a_rule_needs_another():
    selector = Selector(Quotas(3, (), (HISTORY,)))
    assert selector.choose(rows("ha hb ea hc")) == [0, 1, 2]
    assert selector.choose(rows("ea ha eb hc")) == [0, 1, 3]


def test_a_requirement_outweighs_any_preference():
    selector = Selector(Quotas(2, (HISTORY,), ('count(source == "excision") >= 2',) * 3))
    assert selector.choose(rows("ea eb ha hb")) == [2, 3]


def test_a_candidate_is_wanted_only_while_it_could_help():
    selector = Selector(Quotas(2, (), (HISTORY,)))
    assert selector.wants(rows("ea"), rows("eb"))
    assert selector.wants(rows("ea eb"), rows("hc"))
    assert not selector.wants(rows("ea eb"), rows("ec"))
    assert not selector.wants(rows("ha hb"), rows("hc"))


def test_shortfalls_say_what_was_found():
    missing = Selector(Quotas(3, (HISTORY,), ("distinct(module) >= 3",))).shortfalls(rows("ha ea"))
    assert [(s.required, s.found) for s in missing] == [
        (True, "2 validated"),
        (True, 'count(source == "history") is 1'),
        (False, "distinct(module) is 1"),
    ]
    assert Selector(Quotas("all", (), ())).shortfalls([])[0].required


@given(st.lists(ROW, min_size=3, max_size=7), st.sampled_from([HISTORY, "distinct(module) >= 3"]))
def test_a_rule_is_met_whenever_some_choice_meets_it(given_rows, rule):
    selector = Selector(Quotas(3, (rule,), ()))
    chosen = [given_rows[at] for at in selector.choose(given_rows)]
    is_possible = any(not selector.shortfalls(some) for some in combinations(given_rows, 3))
    assert (len(chosen), not selector.shortfalls(chosen)) == (3, is_possible)
