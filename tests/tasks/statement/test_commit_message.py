import pytest

from stress_stack.tasks.statement.commit_message import (
    pull_request,
    summarise,
    without_code,
    without_pointers,
)
from stress_stack.tasks.statement.description import elements_at
from stress_stack.tasks.statement.markdown import block, code


@pytest.mark.parametrize(
    ("message", "summary"),
    [
        ("fix", [""]),
        ("Fixes #12", [""]),
        ("Trim long names\n\nCloses some-team#12", ["Trim long names"]),
        ("Parse each TODO: line\n\n* TODO: accept tabs as well", ["Parse each TODO: line"]),
        ("Merge branch 'wild'\n\n* wild:\n  Project over wildcards", ["Project over wildcards"]),
        ("Resolve conflicts from main.\n\nAccept any iterable", ["Accept any iterable"]),
        ("Accept a@b.invalid as a name (#3 by @someone)", ["Accept a@b.invalid as a name"]),
        ("Start version 2.1.1\n\nCatch a year's overflow.", ["Catch a year's overflow"]),
        ("Simplify the parser's main loop", [""]),
        ("fix(parser): Accept empty lists (#45)", ["Accept empty lists"]),
        ("Merge pull request #7 from a/b\n\nRound halves up", ["Round halves up"]),
        ("more tests, reject negative sizes", ["reject negative sizes"]),
        ("Keep the sign, broken in 3fa9c21d", ["Keep the sign, broken"]),
        ("Parse the colour #fff and 'deadbee1'", ["Parse the colour #fff and 'deadbee1'"]),
        (
            "Trim names\r\n\r\nSpaces were kept. Closes GH-3.\r\n\r\nAcked-by: A <a@b.invalid>",
            ["Trim names", "Spaces were kept."],
        ),
        (
            "Trim names (#2)\n\n* Trim names\n\n* fix the tox job\n\n* tabs count as spaces",
            ["Trim names", "* tabs count as spaces"],
        ),
        (
            "Crash on reload\n\n```\na = 1\n\na = 1\n",
            ["Crash on reload", "```\na = 1\n\na = 1\n\n```"],
        ),
    ],
)
def test_a_summary_keeps_only_what_bears_on_behaviour(message, summary):
    assert summarise(message) == summary


def test_the_pull_request_is_taken_from_the_subject_only():
    messages = ("Merge pull request #7 from a/b", "Trim (#45)\n\nSee (#3)", "Fixes #9")
    assert [pull_request(message) for message in messages] == [7, 45, None]


def test_only_the_sentences_and_blocks_that_quote_the_fix_go():
    text = "It was wrong. Now it is n + 1. Good.\n\n```\nn + 1\n```\n\n--- a/x\n+++ b/x\n\nEnd."
    assert without_code(text, lambda part: "n + 1" in part) == "It was wrong. Good.\n\nEnd."


def test_text_can_not_break_out_of_its_quotes():
    assert block("```\n# title\x1b") == "````\n```\n# title\\x1b\n````"
    assert code("`a`\nb") == "`` `a`\\nb ``"


def test_a_changelogs_links_leave_nothing_behind():
    forge = "https://github.com/example/shop"
    text = f"[compare changes]({forge}/compare/a...b)\n- Add `tax` ([#12]({forge}/pull/12))"
    assert without_pointers(text).strip() == "- Add `tax`"


@pytest.mark.parametrize(("language", "spelt"), [("rust", r"\u{a0}"), ("go", r"\u00a0")])
def test_an_invisible_character_is_spelt_as_the_language_spells_it(language, spelt):
    assert block('"é\xa0"', language) == f'```{language}\n"é{spelt}"\n```'


def test_an_xml_changelog_gives_only_the_text_of_its_new_lines():
    log = b'<log>\n<action dev="a">Old.</action>\n<action dev="b">Read a &lt;BOM&gt;.</action>\n'
    assert elements_at(log, frozenset({3})) == "Read a <BOM>."
