from http import HTTPStatus

import pytest
from packaging.version import Version

from stress_stack.domain.errors import BuildError, SpecError
from support.package_index import zipped

MARKER = "the-released-answer"


def project(*dependencies: str, tests: tuple[str, ...] = ()) -> dict[str, str]:
    return {
        "pyproject.toml": f"""
            [build-system]
            requires = ["flit_core>=3.4,<4"]
            build-backend = "flit_core.buildapi"
            [project]
            name = "sample"
            version = "1.0"
            description = "A sample"
            dependencies = {list(dependencies)!r}
            optional-dependencies.test = {list(tests)!r}
            """,
        "src/sample/__init__.py": "WHERE = 'tree'\n",
    }


def unpackaged(requirements: str, **more: str) -> dict[str, str]:
    return {"sample.py": "", "requirements.txt": requirements} | {
        f"requirements-{name}.txt": text for name, text in more.items()
    }


def test_no_copy_of_the_project_is_installed(locker, index):
    copy = f"WHERE = {MARKER!r}\n"
    index.publish("sample", "0.9", {"sample/__init__.py": copy})
    index.publish("sample-fork", "1.0", {"sample/__init__.py": copy})
    files = {
        "friend/__init__.py": "from friend._vendor.sample import WHERE\n",
        "friend/_vendor/__init__.py": "",
        "friend/_vendor/sample/__init__.py": copy,
        "friend/seed.whl": zipped({"other/_vendor/sample/__init__.py": copy}),
    }
    index.publish("friend", "1.0", files, requires=["sample<1", "sample-fork"])
    locked = locker.lock(project(tests=("friend",)))

    assert "sample" not in locked.versions
    assert locked.sh("python -c 'import friend, sample; print(friend.WHERE, sample.WHERE)'") == (
        "tree tree"
    )
    assert locked.sh(f"grep -rl {MARKER} /opt/env /opt/project") == ""
    for text in (*locked.recipe.values(), *locked.layer.values()):
        assert not any(word in text for word in (b"127.0.0.1", index.password.encode(), b"WHERE"))


def test_pytest_runs_on_a_project_that_it_depends_on(locker):
    files = {
        "pyproject.toml": project()["pyproject.toml"].replace('"sample"', '"iniconfig"'),
        "iniconfig.py": "IniConfig = SectionWrapper = ParseError = None\n",
        "test_it.py": "import iniconfig\ndef test_it(): assert 'testbed' in iniconfig.__file__",
    }
    locked = locker.lock(files)
    assert "iniconfig" not in locked.versions
    assert "1 passed" in locked.sh("pytest -q")


def test_a_cold_rebuild_ignores_later_releases(locker, open_locker, index, tmp_path, monkeypatch):
    for name in ("steady", "declared-tool", "asked-tool"):
        index.publish(name, "1.0")
    script = (
        "import declared_tool as a, asked_tool as b\n"
        "files = {'homemade.py': f'TOOLS = {a.VERSION, b.VERSION}'}"
    )
    index.publish_source(
        "homemade", "1.0", script, build_requires=["declared-tool"], asks=["asked-tool"]
    )
    locked = locker.lock(project("steady", "homemade"))
    assert b"flit-core==" in locked.layer["build/requirements.lock"]
    for name in ("steady", "declared-tool", "asked-tool"):
        index.publish(name, "2.0")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    printed = locked.sh(
        "python -c 'import steady, homemade; print(steady.VERSION, homemade.TOOLS)'"
    )
    assert printed == "1.0 ('1.0', '1.0')"


def test_the_recipe_outlasts_a_commit_and_the_layer_is_reproducible(locker, open_locker):
    first = locker.lock(project())
    later = open_locker().lock(project() | {"src/sample/more.py": "x = 1", "README.md": "New"})
    assert later.lock == first.lock
    assert first.lock.packages == len(first.versions)
    assert {"pytest", "coverage"} <= first.versions.keys()


def test_what_cannot_be_installed_gives_way_with_a_note(locker, index):
    index.publish("aged", "1.0", python=">=3.99")
    index.publish("aged", "2.0")
    index.publish("hopeless", "1.0", python=">=3.99")
    index.publish_source("brittle", "1.0", "raise SystemExit('no')")
    index.publish("brittle", "2.0")
    index.publish_source("rotten", "1.0", "raise SystemExit('no')")
    index.publish("needs-rotten", "1.0", requires=["rotten"])
    index.publish("kept", "1.0")
    index.publish("kept", "2.0")
    files = unpackaged("aged==1.0\nbrittle\nkept", test="hopeless\nneeds-rotten\npytest==4.6")
    files["poetry.lock"] = (
        "package = [{name='brittle', version='1.0'}, {name='kept', version='1.0'}]"
    )
    # As when a failed import asks for it again.
    locked = locker.lock(files, extra=("hopeless",))

    versions = locked.versions
    assert (versions["aged"], versions["brittle"], versions["kept"]) == ("2.0", "2.0", "1.0")
    assert versions["pytest"] == "7.4.4"
    assert not {"hopeless", "rotten", "needs-rotten"} & versions.keys()
    for words in (
        "aged==1.0 to aged>=1.0",
        "brittle 2.0 (not 1.0)",
        "requirement hopeless",
        "requirement needs-rotten",
        "pytest==4.6 to",
    ):
        assert words in locked.notes


def test_a_requirement_that_cannot_be_met_names_the_keys(locker, index):
    index.publish("impossible", "1.0", python=">=3.99")
    with pytest.raises(BuildError, match=r"(?s)impossible.*stages\.deps\.extra"):
        locker.lock(unpackaged("impossible"))


def test_an_index_never_stands_in_for_an_address_unasked(locker, index):
    index.publish("namesake", "1.0")
    files = unpackaged("namesake @ https://x.invalid/namesake.zip")
    locked = locker.lock(files)
    assert "namesake" not in locked.versions
    assert "Left out namesake" in locked.notes
    assert "namesake" in locker.lock(files, extra=("namesake",)).versions


def test_the_spec_overrides_a_version(locker, index):
    index.publish("chosen", "1.0")
    index.publish("chosen", "2.0")
    assert locker.lock(unpackaged("chosen>=2"), extra=("chosen<2",)).versions["chosen"] == "1.0"


@pytest.mark.parametrize("refusal", [HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.UNAUTHORIZED])
def test_an_index_that_fails_is_an_error_and_no_reason_to_relax(
    locker, index, monkeypatch, refusal
):
    monkeypatch.setattr(index, "refusal", refusal)
    with pytest.raises(BuildError, match="could not be downloaded") as caught:
        locker.lock(unpackaged("", test="pytest"))
    assert index.password not in str(caught.value)


def test_an_old_commit_gets_its_own_era_and_a_runner_that_works(locker, index):
    for version, day in (("1.0", "2015-01-01"), ("2.0", "2016-06-01"), ("3.0", "2022-01-01")):
        index.publish("dated", version, day=day)
        index.publish("needed-later", version, day=day)
    files = unpackaged("dated\nneeded-later>=2") | {"test_it.py": "def test_it(): assert 1"}
    locked = locker.lock(files, as_of="2015-06-01")
    assert (locked.versions["dated"], locked.versions["needed-later"]) == ("1.0", "2.0")
    assert Version("7.3") < Version(locked.versions["pytest"]) < Version("8")
    assert "1 passed" in locked.sh("coverage run -m pytest -q")


def test_an_index_without_dates(locker, index):
    index.publish("undated", "1.0", day="")
    locked = locker.lock(unpackaged("undated"), as_of="2015-06-01")
    assert locked.versions["undated"] == "1.0"
    assert "no dates" in locked.notes


@pytest.mark.parametrize(
    ("request_", "key"),
    [
        ({"extra": ("--index-url=x",)}, "extra"),
        ({"extra": ("x @ https://x.invalid/x.whl",)}, "extra"),
        ({"system_packages": ("a; b",)}, "system_packages"),
    ],
)
def test_bad_overrides_are_refused(locker, request_, key):
    with pytest.raises(SpecError, match=rf"stages\.deps\.{key}"):
        locker.lock(project(), **request_)


def test_members_come_from_the_tree_and_their_requirements_from_the_index(locker, index):
    index.publish("units", "9.0", {"units/__init__.py": "WHERE = 'index'"})
    index.publish("far", "1.0", requires=["units", "capped<2"])
    index.publish("capped", "2.0")
    files = {
        "pyproject.toml": "[tool.uv]\nworkspace.members = ['*']\n"
        "override-dependencies = ['capped']",
        "a/pyproject.toml": project("units")["pyproject.toml"],
        "a/src/sample/__init__.py": "from units import WHERE",
        "b/pyproject.toml": project("far")["pyproject.toml"].replace('"sample"', '"units"'),
        "b/src/units/__init__.py": "WHERE = 'tree'",
    }
    locked = locker.lock(files)
    assert ({"far", "units", "capped"} & locked.versions.keys(), locked.notes) == (
        {"far", "capped"},
        "",
    )
    script = "import sample, importlib.metadata as m; print(sample.WHERE, m.version('units'))"
    assert locked.sh(f'python -c "{script}"') == "tree 1.0"


def test_an_application_gets_what_its_tests_can_use(locker, index):
    index.publish_source("needs-headers", "1.0", "raise SystemExit('no')")
    index.publish("psycopg2-binary", "1.0")
    files = unpackaged("needs-headers\npsycopg2==1.0\nuwsgi") | {
        ".env.example": "A=1",
        ".travis.yml": "script: [mkdir data, cp .env.example .env, pytest]",
    }
    locked = locker.lock(files)
    assert not {"needs-headers", "psycopg2", "uwsgi"} & locked.versions.keys()
    assert locked.versions["psycopg2-binary"] == "1.0"
    assert "Left out needs-headers, which can't be built" in locked.notes
    assert locked.sh("cat .env && test -d data") == "A=1"
    with pytest.raises(BuildError, match="needs-headers"):
        locker.lock(files, extra=("needs-headers==1.0",))
