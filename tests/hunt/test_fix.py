"""A role fixes a hunted bug. More fixes that fall short are in tests/long/test_hunts.py."""

import json
import sys

from support import hunts
from support.hunts import hunt, role, run, specify, ticket
from support.repos import Repo

sandboxed = hunts.sandboxed


def test_a_gate_with_no_verify_command_does_not_excuse_a_fix_from_the_suite(tmp_path):
    repo = Repo(tmp_path / "spans")
    fix = """
        echo 'def width(span): return 1' > spans.py
        printf 'import spans\\ndef test_one(): assert spans.width("4") == 1\\n' > tests/test_one.py
    """
    files = {
        "spans.py": "def width(span):\n    return {'3-5': 3}[span]\n",
        "tests/test_spans.py": "import spans\ndef test_range(): assert spans.width('3-5') == 3\n",
        "words.lark": 'start: "4"\n',
    }
    more = role(fix) | {"gate": {"protected": ["words.lark"]}}
    specify(repo, "pages", more, call="spans:width", only_profiles=["full"], seeds=1)
    repo.commit("Count pages", files)
    (bug,) = hunt(repo, "--trust")["bugs"]
    assert bug["status"] == "open"
    assert "It breaks tests that passed" in ticket(bug)


def test_a_planted_bug_is_hunted_fixed_verified_and_made_a_task(tmp_path):
    repo = Repo(tmp_path / "spans")
    source = """
        def width(span):
            \"\"\"How many pages "3-5" or "4" covers.\"\"\"
            first, last = span.split("-")
            return int(last) - int(first) + 1
    """
    fix = """
        sed -i 's/first, last = span.split("-")/first, _, last = span.partition("-")/' spans.py
        sed -i 's/int(last) -/int(last or first) -/' spans.py
        printf '\\n\\ndef test_one_page():\\n    assert width("4") == 1\\n' >> tests/test_spans.py
    """
    files = {
        "spans.py": source,
        "tests/test_spans.py": """
            from spans import width

            def test_a_range():
                assert width("3-5") == 3
        """,
        "words.lark": 'start: PAGE ["-" PAGE]\nPAGE: /[1-9]/\n',
    }
    stages = {"mine": {"sources": ["hunt"]}, "validate": {"repeats": 2, "mutants": 2}}
    more = role(fix) | {"stages": stages, "quotas": {"total": 1}}
    more["gate"] = {"verify": [f"{sys.executable} -Bc 'import spans'"]}
    specify(repo, "pages", more, call="spans:width", only_profiles=["full"], seeds=10)
    base = repo.commit("Count pages", files)

    (bug,) = hunt(repo, "--trust")["bugs"]
    assert bug["status"] == "fixed", ticket(bug)
    assert repo.git("rev-parse", bug["fix"]["branch"]).strip() == bug["fix"]["commit"]
    assert repo.git("rev-parse", "HEAD").strip() == base

    assert run(repo, "emit", status=0)["tasks"] == 1
    folder = repo.root / "output/tasks" / f"hunt-{bug['fingerprint']}"
    task = json.loads((folder / "task.json").read_text())
    assert (task["source"], len(task["gates"])) == ("hunt", 8)
    assert task["fail_to_pass"][0] == "tests/test_spans.py::test_one_page"
    statement = (folder / "instruction.md").read_text()
    assert "ValueError" in statement
    assert "partition" not in statement
