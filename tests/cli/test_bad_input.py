"""Each gets status 2, and a short message with its cause and its cure."""

import shutil
import subprocess

import pytest

from support.product import cli
from support.repos import Repo, write

CODE = {"calc.py": "def one():\n    return 1\n"}
TESTS = {"tests/test_calc.py": "from calc import one\ndef test_one():\n    assert one() == 1\n"}


@pytest.fixture
def repo(tmp_path):
    made = Repo(tmp_path / "repo")
    made.commit("code", CODE)
    made.commit("tests", TESTS)
    return made


def refusal(*arguments, cwd, **options):
    ran = cli(*arguments, "--json", cwd=cwd, status=2, **options)
    assert ran.json["error"] in ran.err
    assert len(f"{ran.json['error']}\n{ran.json['cure']}".splitlines()) <= 8
    return f"{ran.json['error']} {ran.json['cure']}"


def test_what_is_not_a_repository(tmp_path, repo):
    assert "git init" in refusal("run", tmp_path, cwd=tmp_path)
    assert "is not a folder" in refusal("run", "nowhere", cwd=tmp_path)
    assert "Can't fetch" in refusal("run", (tmp_path / "nowhere").as_uri(), cwd=tmp_path)
    write(repo.root, {"unpacked/a.py": ""})
    assert "has no commit of it" in refusal("run", repo.root / "unpacked", cwd=tmp_path)


def test_a_committed_working_folder_is_not_used(tmp_path, repo):
    (tmp_path / "elsewhere").mkdir()
    (repo.root / ".stress_stack").symlink_to(tmp_path / "elsewhere")
    repo.commit("a link")
    assert "is committed" in refusal("plan", cwd=repo.root)
    assert not list((tmp_path / "elsewhere").iterdir())


def test_an_empty_repository(tmp_path):
    repo = Repo(tmp_path / "repo")
    assert "has no commits" in refusal("run", repo.root, cwd=tmp_path)
    assert "has no commits" in refusal("run", repo.root.as_uri(), cwd=tmp_path)
    repo.commit("nothing")
    assert "has no files" in refusal("run", repo.root, cwd=tmp_path)
    repo.commit("prose", {"book.tex": ""})
    assert "no code in a supported language" in refusal("run", repo.root, cwd=tmp_path)


def test_a_shallow_clone_is_refused_only_for_history(tmp_path, repo):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", "--depth=1", repo.root.as_uri(), clone], check=True)
    assert "git fetch --unshallow" in refusal("plan", cwd=clone)
    cli("spec", "set", "stages.mine.sources", "[excision]", cwd=clone)
    cli("plan", cwd=clone)


def test_no_tests(repo):
    repo.commit("drop the tests", dict.fromkeys(TESTS))
    assert "has no tests" in refusal("plan", cwd=repo.root)
    repo.commit("a file that only looks like tests", {"tests/test_calc.py": "X = 1\n"})
    assert "has no tests" in refusal("apply", cwd=repo.root)


def test_no_passing_test_names_the_first_problem_and_the_key(repo):
    repo.commit("need a package", {"tests/test_calc.py": "import undeclared_thing\n"})
    said = refusal("container", cwd=repo.root)
    assert "undeclared_thing" in said
    assert "stages.deps.extra" in said


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (
            "quotas:\n  totl: 3",
            'stress.yaml:3:3: unknown key "totl" in quotas. Did you mean "total"',
        ),
        ("target:\n  ref: mian", 'no branch, tag or commit "mian". Did you mean "main"?'),
        ("target:\n  project: ../x", 'target.project: the commit has nothing at "../x"'),
        ("output: tests", "stress-stack did not write it"),
        ("output: .", "stress-stack did not write it"),
    ],
)
def test_a_spec_that_can_not_work(repo, spec, said):
    write(repo.root, {"stress.yaml": f"version: 1\n{spec}\n"})
    assert said in refusal("apply", cwd=repo.root)
    assert repo.git("status", "--porcelain") == "?? stress.yaml\n"


def test_no_sandbox(tmp_path, repo):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    said = refusal("plan", cwd=repo.root, env={"PATH": str(tmp_path / "bin")})
    assert "No sandbox works here" in said
    assert "bubblewrap" in said


def test_wrong_arguments(repo):
    assert 'Did you mean "hygiene"' in refusal("run", "--skip", "hygeine", cwd=repo.root)
    assert 'Did you mean "validate"' in refusal("apply", "--force", "validat", cwd=repo.root)
    assert "use `-f" in refusal("apply", "stress.yaml", cwd=repo.root)
    assert "is not a saved plan" in refusal("plan", "--out", "calc.py", cwd=repo.root)
    assert "no run to explain" in refusal("explain", cwd=repo.root)
    assert "is not a task" in refusal("grade", ".", "--tree", ".", cwd=repo.root)
    assert "exactly one of" in refusal("grade", ".", cwd=repo.root)
    assert "not an output folder" in refusal("verify", ".", cwd=repo.root)
    assert repo.git("status", "--porcelain") == ""


def test_init_writes_a_spec_that_plans_and_never_overwrites_one(tmp_path, repo):
    written = cli("init", repo.root, "--json", cwd=tmp_path).json
    assert written["file"] == str(repo.root / "stress.yaml")
    assert "tests in tests" in (repo.root / "stress.yaml").read_text()
    assert (repo.root / ".stress_stack/stress.schema.json").is_file()
    assert repo.git("status", "--porcelain") == "?? stress.yaml\n"
    cli("plan", "--detailed-exitcode", cwd=repo.root, status=3, store=None)
    assert "already exists" in refusal("init", cwd=repo.root)


def test_the_spec_is_found_from_a_subfolder(repo):
    write(repo.root, {"stress.yaml": "version: 1\nquotas: {total: 3}\n"})
    inside = repo.root / "tests"
    cli("spec", "set", "stages.mine.history_limit", "7", cwd=inside)
    assert not (inside / "stress.yaml").exists()
    assert cli("spec", "get", "quotas.total", cwd=inside).out == "3\n"
    assert "at most 127 candidates" in cli("plan", cwd=inside, store=None).out
