import codecs
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest

from stress_stack.domain.errors import SpecError
from stress_stack.spec.files import MAX_BYTES
from stress_stack.spec.loader import load_spec
from stress_stack.spec.template import starter_spec
from stress_stack.spec.top_level_keys import Spec

CLEAN = """\
version: 1
sandbox:
  backend: docker  # é
stages:
  deps:
    toolchain: "3.10"
    extra:
      - pyyaml
  mine:
    where: lines >= 5 and files < 3
    hide_tests: true
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content):
    Path("stress.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_spec().spec


def refusal(content):
    with pytest.raises(SpecError) as raised:
        load(content)
    return str(raised.value)


def test_no_spec_gives_the_defaults(tmp_path):
    loaded = load_spec()
    assert (loaded.spec, loaded.file, loaded.folder) == (Spec(), None, tmp_path)
    assert set(loaded.origins.values()) == {"default"}
    assert (loaded.spec.sandbox.memory, loaded.spec.sandbox.timeout) == (2 * 2**30, 900)


def test_no_spec_imports_no_parser():
    script = (
        "import sys; from stress_stack.spec.loader import load_spec;"
        "load_spec(overrides={'quotas.total': 3});"
        "print([name for name in ('lark', 'strictyaml', 'pydantic') if name in sys.modules])"
    )
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert printed == "['pydantic']\n"


def test_a_spec_is_frozen_and_survives_a_round_trip():
    spec = load(CLEAN)
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        spec.quotas.total = 3
    assert Spec.model_validate(spec.model_dump()) == pickle.loads(pickle.dumps(spec)) == spec


def test_later_layers_win_key_by_key(tmp_path):
    user = Path(os.environ["XDG_CONFIG_HOME"], "stress-stack/stress.yaml")
    user.parent.mkdir()
    user.write_text(
        "sandbox: {memory: 1GiB, timeout: 1m}\nstages: {container: {variables: {A: 1}}}"
    )
    (tmp_path / "sub").mkdir()
    Path("sub/other.yaml").write_text(
        "version: 1\nsandbox: {timeout: 2m, processes: 10}\n"
        "stages: {mine: {where: lines > 1}, container: {variables: {B: ''}}}"
    )
    Path("sub/stress.local.yaml").write_text(
        "sandbox: {processes: 20, timeout: ~}\nquotas: {total: 4}\nstages: {mine: {where: ~}}"
    )
    loaded = load_spec(Path("sub/other.yaml"), overrides={"quotas.total": 5, "target.ref": None})
    spec = loaded.spec
    assert (spec.sandbox.memory, spec.sandbox.timeout, spec.sandbox.processes) == (2**30, 120, 20)
    assert (spec.quotas.total, spec.stages.mine.where) == (5, None)
    assert spec.stages.container.variables == {"A": "1", "B": ""}
    assert loaded.folder == tmp_path / "sub"
    assert {key: layer for key, layer in loaded.origins.items() if layer != "default"} == {
        "version": "project",
        "sandbox.memory": "user",
        "sandbox.timeout": "project",
        "sandbox.processes": "local",
        "stages.container.variables.A": "user",
        "stages.container.variables.B": "project",
        "stages.mine.where": "local",
        "quotas.total": "flag",
    }


def test_an_overridden_mistake_is_still_reported():
    Path("stress.local.yaml").write_text("quotas: {total: 4}")
    assert refusal("version: 1\nquotas: {total: many}").startswith("stress.yaml:2:17: quotas.total")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"quotas.totl": 1}, 'Did you mean "total"'),
        ({"targets.repo": "a"}, "is one value"),
        ({"quotas.total": -1}, 'not "-1"'),
    ],
)
def test_overrides_are_checked(overrides, message):
    with pytest.raises(SpecError, match=message):
        load_spec(overrides=overrides)


@pytest.mark.parametrize(("name", "message"), [("gone.yaml", "no such file"), (".", "a folder")])
def test_a_named_file_must_be_one(name, message):
    with pytest.raises(SpecError, match=message):
        load_spec(Path(name))


SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "markers": f"%YAML 1.2\n---\n{CLEAN}...\n",
    "closing dashes": CLEAN + "---\n",
    "trailing blanks": CLEAN.replace("\n", " \t\n\t\n"),
    "tabs that separate": CLEAN.replace(": ", ":\t").replace("  #", "\t#"),
    "no final newline": CLEAN.rstrip(),
    "odd case": CLEAN.replace("docker", "Docker").replace("true", "YES"),
    "unquoted version": CLEAN.replace('"', ""),
    "list of one": CLEAN.replace("\n      -", ""),
    "empty item": CLEAN.replace("- pyyaml", "- pyyaml\n      -"),
    "empty sections": CLEAN + "  validate:\nquotas: ~\ntarget: {}\noutput: null\n",
    "folded": CLEAN.replace("lines >= 5 and", ">\n      lines >= 5 and\n     "),
    "flow": "{version: 1, sandbox: {backend: docker},\n\tstages: {deps: {toolchain: 3.10, "
    'extra: [pyyaml,]}, "mine":{where: lines >= 5 and files < 3, hide_tests: true}}}',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form):
    spec = load(SAVED[form])
    assert spec == load(CLEAN)
    assert (spec.stages.deps.toolchain, spec.stages.deps.extra) == ("3.10", ("pyyaml",))


@pytest.mark.parametrize(
    ("key", "text", "amount"),
    [
        ("memory", "1.5 gib", 3 * 2**29),
        ("memory", "2GB", 2 * 10**9),
        ("memory", "512m", 2**29),
        ("timeout", "1h30m", 5400),
        ("timeout", "2 minutes", 120),
        ("timeout", "45", 45),
    ],
)
def test_quantities(key, text, amount):
    assert getattr(load(f"version: 1\nsandbox:\n  {key}: {text}").sandbox, key) == amount


def test_colons_in_a_flow_map_are_text():
    spec = load("version: 1\nstages: {container: {base_image: python:3.12-slim}}")
    assert spec.stages.container.base_image == "python:3.12-slim"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("quotas:\n  totl: 3", "3:3", 'unknown key "totl" in quotas. Did you mean "total"?'),
        ("repeats: 3", "2:1", "It belongs in stages.validate."),
        ("quotas.total: 3", "2:1", 'indented under "quotas:"'),
        ("sandbox: {backend: dokcer}", "2:20", 'docker or bubblewrap, not "dokcer". Did you mean'),
        ("sandbox: {memory: 512}", "2:19", "a size from 32MiB"),
        ("sandbox: {timeout: 500ms}", "2:20", "The units are s, m, h, d."),
        ("sandbox: docker", "2:10", 'sandbox must be a mapping, not "docker"'),
        ("quotas: {total: 2.5}", "2:17", 'or all, not "2.5"'),
        ("stages: {validate: {min_strength: 70}}", "2:35", 'from 0 to 1, not "70"'),
        ("stages: {validate: {min_strength: nan}}", "2:35", 'not "nan"'),
        ("stages: {mine: {sources: []}}", "2:26", "at least 1"),
        ("stages:\n  deps:\n    extra: a, b", "4:12", "Write it as [a, b]."),
        ("stages: {container: {services: [{name: a, command: b}]}}", "2:33", 'missing key "ready"'),
        ("stages: {container: {services: [{nmae: a}]}}", "2:34", 'Did you mean "name"?'),
        ("stages: {container: {variables: {A-B: c}}}", "2:34", 'name, not "A-B"'),
        ("stages: {container: {variables: {A=1}}}", "2:34", 'name, not "A=1"'),
        ("stages: {validate_: {}}", "2:10", 'Did you mean "validate"?'),
        ("stages: {deps: {extra: [a, ~, -b]}}", "2:31", 'not "-b"'),
        ("roles: {a: {hints: {nmae: b}}}", "2:21", "in roles.a.hints"),
        ("harnesses: {a: {command: b | c}}", "2:17", "no shell reads it"),
        ("routing: {ladder: [a, b]}", "2:23", 'unknown tier "b"'),
        ("targets: [{repo: a}, {repo: b/a}]", "2:1", "two things would be written"),
        ('"\\ud800": a', "2:1", "control character"),
        ('target: {ref: "a\\n"}', "2:15", "one line"),
        ("target: {ref: --all}", "2:15", "without a leading dash"),
        ("output: [a]", "2:9", "not a list"),
        ("output: ''", "2:9", "output is empty"),
        ('output: "a\\0"', "2:9", "control character"),
        ("output: a\noutput: b", "3:1", 'duplicate key "output"'),
        ("quotas:\n\ttotal: 3", "3:1", "a tab can't indent"),
        ("output: &a b", "2:9", "anchors"),
        ("output: *.py", "2:9", "in quotes"),
        ("output: !!str b", "2:9", "tags"),
        ("output: a\x07", "2:10", "U+0007"),
        ('output: "a', "2:9", "not valid YAML"),
        ('output: "\\UFFFFFFFF"', "2:12", "not valid YAML"),
        ("output:a\nquotas:", "2:1", "a space after the colon"),
        ("quotas:\n  total:3", "3:3", "a space after it"),
        ("target:\n  ref:\xa0a\n  repo: b", "3:7", "not a plain space"),
        ("```", "2:1", "Markdown fence"),
        ("<<<<<<< HEAD\noutput: a", "2:1", "merge conflict"),
        ("---\noutput: a", "2:1", "one YAML document"),
        ("output: " + "[" * 5000, "2:24", "nests at most 16"),
        ('quotas:\n  require:\n  - count(source == "histroy") > 1', "4:21", 'mean "history"?'),
        ('stages:\n  mine:\n    where: "path ~ \\"a\\" or line > 1"', "4:29", 'mean "lines"?'),
        (
            "stages:\n  mine:\n    where: > # l\n      lines > 1\n      and fils > 1",
            "6:11",
            "files",
        ),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_mistake_is_located_and_explained(text, place, words, newline):
    lines = refusal(f"version: 1\n{text}\n".replace("\n", newline)).splitlines()
    assert any(line.startswith(f"stress.yaml:{place}: ") and words in line for line in lines), lines


def test_all_mistakes_come_at_once_and_in_order():
    lines = refusal("outptu: a\nquotas: {total: 0}\nsandbox: {memory: lots}\n").splitlines()
    assert [line.split(": ")[0][12:] for line in lines] == ["1:1", "1:1", "2:17", "3:19"]
    assert 'missing key "version"' in lines[1]


@pytest.mark.parametrize("text", ["stages: {mine: {sources: [x]}}", 'roles: {"\\e[2J": {x: 1}}'])
def test_one_mistake_is_one_printable_line(text):
    assert refusal(f"version: 1\n{text}").isprintable()


def test_a_flood_of_mistakes_is_cut_short():
    lines = refusal("version: 1\n" + "".join(f"k{n}: 1\n" for n in range(50))).splitlines()
    assert (len(lines), lines[-1]) == (21, "... and 30 more.")


def test_a_newer_version_is_the_only_complaint():
    (line,) = refusal("version: 2\nnovelty: 1\n").splitlines()
    assert line.startswith("stress.yaml:1:10: version 2 is newer")


def test_unreadable_bytes_are_refused():
    assert refusal(b"version: 1\noutput: caf\xe9\n").startswith("stress.yaml:2: byte 0xe9")
    assert "at most 128 KiB" in refusal("version: 1\n" + "#" * MAX_BYTES)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("text", [CLEAN, "version: 1\n"], ids=["accented", "ascii"])
def test_another_encoding_is_refused_with_its_line(text, encoding):
    assert re.match(r"(?s)stress.yaml:\d+:.*Save the file as UTF-8", refusal(text.encode(encoding)))


@pytest.mark.parametrize("repo", [".", "git@example.org:a/b.git", "a #b: 'c'", "null", "a\u2028b"])
def test_the_starter_sets_only_the_repository(repo):
    text = starter_spec(repo, ["Python 3.12", "x\noutput: a\routput: b\x85output: c\x1b\ud800"])
    assert "#   Python 3.12\n" in text
    assert load(text) == Spec(target={"repo": repo})
