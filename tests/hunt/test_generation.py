import hashlib
import json
import re
import sqlite3
import tomllib
from dataclasses import asdict, replace
from functools import cache

import pytest
from lark import Lark

from stress_stack.domain.errors import InputError
from stress_stack.hunt.generation.coverage import Evolution, covered_by, evolve, share_covered
from stress_stack.hunt.generation.generator import PROFILES, InputProfile, generate
from stress_stack.hunt.generation.grammar import SHIPPED, load_grammar

FULL = PROFILES["full"]
shipped = cache(load_grammar)

LANGUAGE = r"""
start: statement+
statement: "if" sum block | NAME "=" sum ";" -> assignment | "do" _list{NAME, ","} ";"
block: "{" statement* "}"
_list{item, comma}: item (comma item)*
?sum: atom | sum ("-" | "<" | "<=") atom
?atom: NAME | NUMBER | ESCAPED_STRING | "-" atom | "(" sum ")" | "#" ("0".."1")~2..3
NAME: /[dfio]+/
%import common (NUMBER, ESCAPED_STRING, WS, SQL_COMMENT)
%ignore WS
%ignore SQL_COMMENT
"""


@pytest.fixture
def written(tmp_path):
    def load(text):
        (tmp_path / "own.lark").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_grammar(tmp_path / "own.lark")

    return load


def texts(grammar, profile=FULL, count=60):
    return [generate(grammar, seed, profile).text for seed in range(count)]


def read_sql(text):
    statement = ""
    for piece in f"{text}\n".split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            try:
                sqlite3.connect(":memory:").execute(statement)
            except sqlite3.Error as error:
                if re.search("syntax error|unrecognized token|incomplete input", str(error)):
                    raise
            statement = ""
    assert not statement


def read_toml(text):
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if not re.match("Cannot (overwrite|declare|mutate|redefine)|Duplicate", str(error)):
            raise
        return "defined twice"


READERS = {"json": lambda text: json.loads(text) and None, "toml": read_toml, "sql": read_sql}


def depth_of(value):
    parts = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, parts), default=0) if isinstance(value, dict | list) else 0


@pytest.mark.parametrize("name", SHIPPED)
def test_what_is_called_valid_is_valid_to_another_reader(name):
    grammar, verdicts = shipped(name), []
    for profile in PROFILES.values():
        for seed in range(60 if profile.max_size < 100 else 6):
            sample = generate(grammar, seed, profile)
            assert sample.valid or profile.mangle
            if sample.valid:
                verdicts.append(READERS[name](sample.text))
                assert seed > 2 or grammar.accepts(sample.text)
    assert verdicts.count("defined twice") < len(verdicts) / 20


def test_a_mangled_input_is_valid_just_when_it_is():
    samples = [generate(shipped("json"), seed, PROFILES["mangled"]) for seed in range(150)]
    for sample in samples:
        if not sample.valid:
            with pytest.raises(json.JSONDecodeError):
                json.loads(sample.text)
    assert 0 < sum(sample.valid for sample in samples) < 50


def test_a_seed_and_a_profile_always_give_the_same_input(written):
    """Stored hunts depend on it. The digest is the same on Python 3.12 and 3.13."""
    grammar = written(LANGUAGE)
    made = [texts(grammar, profile, 5) for profile in PROFILES.values()]
    assert hashlib.sha256(json.dumps(made).encode()).hexdigest()[:16] == "cf37e58c624ea188"


def test_larks_own_lexer_reads_it_as_it_was_meant(written):
    grammar = written(LANGUAGE.replace(' | "#" ("0".."1")~2..3', ""))
    lark = Lark(LANGUAGE.replace(' | "#" ("0".."1")~2..3', ""), parser="lalr", lexer="basic")
    for seed in range(150):
        sample = generate(grammar, seed, FULL)
        meant = [sample.text[start:end] for _, (start, end) in sample.tokens()]
        assert list(lark.lex(sample.text)) == meant
        lark.parse(sample.text)


def test_keywords_are_reserved_and_words_are_not_cut(written):
    grammar = written(LANGUAGE)
    assert grammar.accepts("do iff , o;--note") and grammar.accepts("i=#1 0 1- -1;")
    assert not any(map(grammar.accepts, ("do if;", "doi;", "i=1--1;", "i=#1;", "i=#1 0 1 0;", "")))


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?i:ab)[^\W\d]\d{2,4}",
        r"(['\"])[a-z]*?\1",
        r"(?!0)[0-9]+",
        r"(<)?x(?(1)>|;)",
        r"[\u4e00-\u9fff]+[^\x00-\x7f]",
        r"(?>a+)b*+.",
    ],
)
def test_a_terminal_matches_its_pattern(written, pattern):
    made = texts(written(f"start: /{pattern}/"), replace(FULL, edges=0.5))
    assert len(set(made)) > 1
    assert all(re.fullmatch(pattern, text) and text.encode() for text in made)


def test_an_input_that_a_look_ahead_spoils_is_not_called_valid(written):
    grammar = written('start: /a(?!b)/ ("b" | "c")')
    samples = [generate(grammar, seed, FULL) for seed in range(20)]
    assert {(sample.text, sample.valid) for sample in samples} == {("ab", False), ("ac", True)}


def test_profiles_set_depth_size_and_weights():
    def values(profile, **changes):
        profile = replace(PROFILES[profile], **changes)
        return [json.loads(text) for text in texts(shipped("json"), profile, 20)]

    assert max(map(depth_of, values("full", max_depth=2, max_size=500))) == 3
    assert 20 <= min(map(depth_of, values("deep-nesting"))) <= 41
    assert max(len(value) for value in values("wide") if isinstance(value, list)) > 30
    assert max(len(generate(shipped("json"), n, FULL).tokens()) for n in range(99)) <= 90
    assert not any(isinstance(value, dict) for value in values("full", weights={"object": 0}))
    assert all(isinstance(value, list) for value in values("full", weights={"array": 1e4}))


def test_depth_is_not_bound_by_pythons_stack(written):
    grammar = written('start: "(" start ")" | "x"')
    sample = generate(grammar, 1, InputProfile("deep", max_depth=3000, nesting=1))
    assert sample.text.count("(") >= 1500 and sample.tree.end == len(sample.text)
    assert grammar.accepts(sample.text)


def test_a_swarm_does_without_some_rules_in_each_input(written):
    grammar = written('start: ("a" | "b" | "c" | "d")~40')
    assert {len(set(text)) for text in texts(grammar)} == {4}
    assert {len(set(text)) for text in texts(grammar, PROFILES["swarm"])} == {1, 2, 3, 4}


def test_rules_that_may_be_empty_come_to_an_end(written):
    grammar = written('start: a "x"\na: a a a | a* |')
    assert set(texts(grammar, replace(FULL, max_depth=500), 3)) == {"x"}
    assert grammar.accepts("x")


@pytest.mark.parametrize(
    ("kind", "sort"),
    [
        (Evolution.INTERACTIONS, "pairs"),
        (Evolution.EDGES, "boundaries"),
        (Evolution.UNUSED, "features"),
        (Evolution.BREADTH, "pairs"),
    ],
)
def test_an_evolved_profile_covers_more_than_going_on_does(kind, sort):
    grammar = shipped("sql")

    def covered(profile, seeds):
        return set().union(*(covered_by(generate(grammar, seed, profile)) for seed in seeds))

    before = covered(FULL, range(40))
    profile = evolve(grammar, before, kind, 1, "new")
    stored = InputProfile(**json.loads(json.dumps(asdict(profile))))
    assert texts(grammar, stored, 3) == texts(grammar, profile, 3)
    evolved, plain = (before | covered(each, range(40, 80)) for each in (profile, FULL))
    assert share_covered(grammar, evolved)[sort] > share_covered(grammar, plain)[sort]


def test_files_as_people_save_them_and_their_imports(written, tmp_path):
    (tmp_path / "parts.lark").write_text('pair: KEY "=" KEY\r\nKEY: /é+/\r\n', encoding="utf-8-sig")
    text = "// weight pair 2\nstart: pair+\n%import .parts.pair\n"
    clean = texts(written(text), count=5)
    assert all(re.fullmatch("[é=]+", each) for each in clean)
    for encoding in ("utf-8-sig", "utf-16"):
        assert texts(written(text.replace("\n", "\r\n").encode(encoding)), count=5) == clean


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('start: "a" (', "line 1"),
        ("start: missing", "'missing' used but not defined"),
        ('begin: "a"', 'no rule "start"'),
        ('start: loop\nloop: "(" loop ")"', "never end: loop, start"),
        ("start: _INDENT\n%declare _INDENT", "_INDENT is only declared"),
        ("start: A\nA: /(a/", "A is no pattern"),
        (r"start: /[^\s\S]/", "is empty"),
        ("start: a\n%import .absent.a", "can't import from absent.lark"),
        ("start: a\n%import .own.a", "imports itself"),
        ('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x', "more than 20,000 symbols"),
        ('start: a~999\na: "x"~999', "more than 100,000 tokens"),
        ('// weight strat 2\nstart: "a"', 'Did you mean "start"'),
    ],
)
def test_a_bad_grammar_is_refused_with_its_cause(written, text, said):
    with pytest.raises(InputError, match=f"(?s)own.lark: .*{said}"):
        written(text)


@pytest.mark.parametrize(
    ("weights", "said"), [({"aray": 2}, 'mean "array"'), ({"value": 0}, "do without value")]
)
def test_bad_weights_are_refused(weights, said):
    with pytest.raises(InputError, match=said):
        generate(shipped("json"), 1, replace(FULL, weights=weights))
