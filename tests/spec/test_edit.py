import codecs
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress_stack.domain.errors import SpecError
from stress_stack.spec import effective
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.loader import load_spec
from stress_stack.spec.yaml_writer import inline

RULE = "count() > 1"
EDITS = {
    "scalar": ("output:   a  # c\n", "output", "b", "output:   b  # c\n"),
    "quotes stay": ('output: "a"\n', "output", "b", 'output: "b"\n'),
    "text is not yaml": ("output: a\n", "output", "[b] #c", "output: '[b] #c'\n"),
    "same value": ("output: 'a'\n", "output", "a", "output: 'a'\n"),
    "absent value": ("output:  # c\n\nquotas:\n", "output", "b", "output: b  # c\n\nquotas:\n"),
    "block scalar": ("output: >- # c\n  a\n\n# d\n", "output", "b", "output: b # c\n\n# d\n"),
    "no final newline": ("output: a", "quotas.total", "3", "output: a\nquotas:\n  total: 3"),
    "after a last block scalar": (
        "stages:\n  mine:\n    where: >\n      lines > 1",
        "output",
        "a",
        "stages:\n  mine:\n    where: >\n      lines > 1\noutput: a",
    ),
    "indentation": (
        "stages:\n    mine:\n        hide_tests: no\n        # c\n\n# d\noutput: a\n",
        "stages.validate.repeats",
        "2",
        "stages:\n    mine:\n        hide_tests: no\n        # c\n"
        "    validate:\n        repeats: 2\n\n# d\noutput: a\n",
    ),
    "empty section": ("quotas: ~ # c\n", "quotas.total", "3", "quotas: # c\n  total: 3\n"),
    "flow change": ("quotas: {total: 1} # c\n", "quotas.total", "3", "quotas: {total: 3} # c\n"),
    "flow add": (
        "stages: { mine: {} }\n",
        "stages.deps.extra",
        "[a, b]",
        "stages: { mine: {}, deps: {extra: [a, b]} }\n",
    ),
    "flow empty": ("target: {}\n", "target.ref", "a,b", "target: {ref: 'a,b'}\n"),
    "block list": (
        "quotas:\n  prefer: # h\n  - count() > 1 # 1\n  # 2a\n  - count() > 2 # 2b\n  total: 3\n",
        "quotas.prefer",
        "[count() > 2, count() > 3]",
        "quotas:\n  prefer: # h\n  # 2a\n  - count() > 2 # 2b\n  - count() > 3\n  total: 3\n",
    ),
    "emptied list": (
        "quotas:\n  prefer: # h\n    # c\n    - count() > 1\n",
        "quotas.prefer",
        "[]",
        "quotas:\n  prefer: [] # h\n    # c\n",
    ),
    "flow list on lines": (
        "stages:\n  deps:\n    extra: [ # h\n      a, # 1\n      # 2a\n      b # 2b\n    ] # t\n",
        "stages.deps.extra",
        "[b, c]",
        "stages:\n  deps:\n    extra: [ # h\n      # 2a\n      b, # 2b\n      c,\n    ] # t\n",
    ),
    "one item for a list": (
        "quotas:\n  prefer:\n    - count() > 1 # c\n    - count() > 2\n",
        "quotas.prefer",
        RULE,
        "quotas:\n  prefer:\n    - count() > 1 # c\n",
    ),
    "section": (
        "sandbox:\n  memory: 1g # c\n  timeout: 1m\n",
        "sandbox",
        "{memory: 2g, backend: docker}",
        "sandbox:\n  memory: 2g # c\n  backend: docker\n",
    ),
    "list of mappings": (
        "",
        "stages.container.services",
        "[{name: a, command: b, ready: c}]",
        "stages:\n  container:\n    services:\n"
        "      - name: a\n        command: b\n        ready: c\n",
    ),
    "unset": ("# c\noutput: a # d\n# e\n", "output", None, "# c\n# e\n"),
    "unset prunes": ("stages:\n  index:\n    enabled: no\n", "stages.index.enabled", None, ""),
    "unset keeps": ("quotas: # c\n  total: 3\n", "quotas.total", None, "quotas: # c\n"),
    "unset flow first": ("target: {ref: a, repo: b}\n", "target.ref", None, "target: {repo: b}\n"),
    "unset flow last": ("target: {ref: a, repo: b}\n", "target.repo", None, "target: {ref: a}\n"),
    "unset a typo": ("outptu: a\n", "outptu", None, ""),
    "mend a value": ("quotas: 5\n", "quotas.total", "5", "quotas:\n  total: 5\n"),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "stress.yaml"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", EDITS)
def test_only_the_lines_concerned_change(file, case, newline):
    before, key, value, after = EDITS[case]
    file.write_text("version: 1\n" + before, newline=newline)
    edit = edit_spec(key, value, file=file)
    assert file.read_bytes().decode() == f"version: 1\n{after}".replace("\n", newline)
    assert edit.changed == (before != after)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
    ],
)
def test_encoding_mode_and_link_are_kept(file, tmp_path, mark, encoding):
    real = tmp_path / "real.yaml"
    real.write_bytes(mark + "version: 1 # é\n".encode(encoding))
    real.chmod(0o640)
    file.symlink_to(real)
    edit_spec("output", "ü", file=file)
    assert real.read_bytes() == mark + "version: 1 # é\noutput: ü\n".encode(encoding)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert sorted(tmp_path.iterdir()) == [real, file]


@pytest.mark.parametrize(
    ("rest", "key", "value", "words"),
    [
        ("", "quotas.total", "0", '^quotas.total must be .* not "0"'),
        ("", "quotas.totl", "1", 'Did you mean "total"'),
        ("", "quotas.totl", None, 'Did you mean "total"'),
        ("", "quotas.total.x", "1", "has no key"),
        ("", "quotas.total", "", "--unset"),
        ("", "stages.mine.where", "line > 1", 'Did you mean "lines"'),
        ("", "stages.deps.extra", "[a", "not valid YAML"),
        ("", "version", None, 'missing key "version"'),
        ("outptu: a\n", "quotas.total", "1", "stress.yaml:2:1: unknown key"),
        ("stages:\n container:\n  variables:\n   A: |+\n    x\n\n", "output", "a", "by hand"),
    ],
)
def test_a_refused_edit_writes_nothing(file, rest, key, value, words):
    file.write_text("version: 1\n" + rest)
    with pytest.raises(SpecError, match=words):
        edit_spec(key, value, file=file)
    assert file.read_text() == "version: 1\n" + rest


@pytest.mark.parametrize("layer", ["project", "local", "user"])
def test_a_missing_file_is_made_only_to_set_a_key(tmp_path, layer):
    assert not edit_spec("quotas.total", None, layer=layer, folder=tmp_path).path.exists()
    edit = edit_spec("quotas.total", "all", layer=layer, folder=tmp_path)
    assert edit.path.read_text() == "version: 1\nquotas:\n  total: all\n"
    assert load_spec(folder=tmp_path).origins["quotas.total"] == layer


def test_notes_on_the_local_layer(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (note,) = edit_spec("output", "a", layer="local", folder=tmp_path).notes
    assert "git does not ignore it" in note
    (tmp_path / ".gitignore").write_text("stress.local.yaml\n")
    assert edit_spec("output", "b", layer="local", folder=tmp_path).notes == ()
    (note,) = edit_spec("output", "c", folder=tmp_path).notes
    assert note.endswith("stress.local.yaml also sets output, and wins.")


LAYOUTS = [
    "# keep\nversion: 1",
    "---\nversion: 1 # keep\nstages:\n  container:\nquotas: ~\n...\n",
    "{version: 1, stages: {container: {variables: , test_options: [a]}}, quotas} # keep\n",
    "version: 1\rquotas: {\r  total: 1,\r  require: [],\r}\r# keep\r",
    "  version: 1\r\n  stages:\r\n     container: # keep\r\n        test_options:\r\n"
    "        - a\r\n        -\r\n        variables:\r\n           A: |\r\n             x\r\n",
]
TEXT = st.text("ab1 :#-,[]{}'\"\\&*!|>~?é\t\u2028", min_size=1, max_size=6).filter(str.strip)
CHANGES = st.one_of(
    st.tuples(st.just("quotas.total"), st.integers(1, 99)),
    st.tuples(st.just("stages.index.enabled"), st.booleans()),
    st.tuples(st.just("stages.container.variables.A"), TEXT | st.just("x\ny\n")),
    st.tuples(st.just("stages.container.test_options"), st.lists(TEXT | st.just("a"), max_size=3)),
    st.tuples(st.just("quotas.require"), st.lists(st.just('count(path in ["a", "b"]) > 1'))),
)


@given(st.sampled_from(LAYOUTS), st.lists(CHANGES, min_size=1, max_size=4))
def test_what_is_set_is_got_and_what_is_unset_is_gone(layout, changes):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "stress.yaml")
        file.write_bytes(layout.encode())
        for key, value in changes:
            edit_spec(key, typed(value), file=file)
        for key, value in dict(changes).items():
            assert effective.get(load_spec(file), key).value == value
            edit_spec(key, None, file=file)
            assert load_spec(file).origins.get(key, "default") == "default"
        assert b"# keep" in file.read_bytes()


def typed(value):
    if not isinstance(value, str):
        return inline(value)
    is_quoted = value[0] == value[-1] and value[0] in "'\""
    return inline(value) if is_quoted else value
