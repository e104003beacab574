"""A private index and a service, through the command line."""

import base64
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.environment.private_package_index import (
    _PASSWORD,
    _URL,
    _USERNAME,
    install_variables,
)
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.loader import load_spec
from support.package_index import package_index
from support.product import cli
from support.repos import Repo, write

SECRET = "c0rrect/h@rse:battery"
INDEX = "https://packages.invalid/simple"
SPEC = """
    version: 1
    quotas: {total: 1, prefer: []}
    stages:
      hygiene: {enabled: false}
      testgen: {enabled: false}
      mine: {sources: [excision]}
      validate: {repeats: 1, mutants: 2}
"""
CODE = '''
    import socket

    import acme_keys


    def send(*words):
        with socket.create_connection(("127.0.0.1", 6379)) as server:
            server.sendall(" ".join(words).encode() + b"\\r\\n")
            return server.recv(100).decode().strip()


    def visit(page, times):
        """Count `times` more visits to `page`, and return its total. Refuse fewer than one."""
        if times < 1:
            raise ValueError(times)
        key = acme_keys.PREFIX + page
        reply = send("INCRBY", key, str(times))
        return int(reply.removeprefix(":"))
'''
TESTS = """
    import os

    import pytest

    from counter import send, visit


    def test_visits_add_up():
        assert [visit("a", 1), visit("a", 2), visit("b", 1)] == [1, 3, 1]
        assert send("EXISTS", "acme:a") == ":1"


    def test_no_visits_are_refused():
        with pytest.raises(ValueError):
            visit("c", 0)


    def test_the_index_is_unknown_here():
        assert [name for name, value in os.environ.items() if "battery" in value] == []
"""


def project(root, index=None, command='redis-server --save ""', ready="redis-cli ping", more=""):
    repo = Repo(root)
    spec = SPEC + (f'      deps: {{index: "{index}"}}\n' if index else "")
    spec += f"      container:\n        services: [{{name: redis, command: '{command}', "
    spec += f"ready: '{ready}'}}]\n    {more}\n"
    needs = "acme-keys\n" if index else ""
    files = {"counter.py": CODE, "tests/test_counter.py": TESTS, "requirements.txt": needs}
    repo.commit("Count visits", {**files, "stress.yaml": spec})
    return repo.root


@pytest.fixture(scope="module")
def index():
    with package_index(SECRET) as served:
        served.publish("acme-keys", "1.0", {"acme_keys.py": "PREFIX = 'acme:'\n"})
        yield served.url.replace(f"user:{SECRET}@", "")


def holding_the_secret(root):
    forms = (SECRET, quote(SECRET, safe=""), base64.b64encode(f"user:{SECRET}".encode()).decode())
    for path in root.rglob("*"):
        if path.is_file() and not path.is_symlink():
            content = path.read_bytes()
            with suppress(zlib.error):
                content = zlib.decompress(content)
            if any(form.encode() in content for form in forms):
                yield path


def test_a_task_that_needs_a_private_package_and_redis_ships_and_is_graded(tmp_path, index):
    assert shutil.which("redis-server"), "Install Debian's redis-server."
    root = project(tmp_path / "counter", index)
    own = {_URL: index, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    login = {_USERNAME: "user", _PASSWORD: SECRET}
    options = {"cwd": root, "store": None}

    withheld = cli("deps", **options, env=own | login, status=2)
    assert "401" in withheld.err and "its installs get no credentials" in withheld.err
    cli("trust", **options)

    refused = cli("deps", **options, env=own | login | {_PASSWORD: "wrong-password"}, status=2)
    assert "could not be downloaded" in refused.err
    assert "refused the credentials, or got none (401 Unauthorized)" in refused.err
    assert "wrong-password" not in refused.err

    ran = cli("apply", "--json", **options, env=own | login)
    assert ran.json["tasks"] == 1

    moved = Path(shutil.move(root / "output", tmp_path / "moved"))
    [task] = (moved / "tasks").iterdir()
    assert "test_the_index_is_unknown_here" in (task / "task.json").read_text()
    write(tmp_path, {"netrc": f"machine 127.0.0.1 login user password {SECRET}\n"})
    elsewhere = {_URL: index, "NETRC": str(tmp_path / "netrc"), "XDG_CACHE_HOME": f"{tmp_path}/new"}
    options = {"cwd": moved, "store": None, "env": elsewhere}
    graded = cli(
        "grade", task, "--patch", task / "solution.diff", "--trust", "--log", "--json", **options
    )
    assert graded.json["resolved"]
    verified = cli("verify", moved, "--trust", **options)
    assert "1 of 1 tasks are sound" in verified.out

    assert "battery" not in "".join(run.out + run.err for run in (ran, graded, verified))
    assert list(holding_the_secret(tmp_path)) == [tmp_path / "netrc"]


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ({"ready": "redis-cli -p 6380 ping"}, "the service redis was not ready in 5 s"),
        ({"command": "redis-server --no-such-option"}, "the service redis exited with status 1"),
    ],
)
def test_a_service_that_never_gets_ready_is_named(tmp_path, service, said):
    root = project(tmp_path, **service, more="sandbox: {timeout: 29s}")
    assert said in cli("container", cwd=root, status=2).err


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The first index that installs get, for a repository whose spec names `index`."""
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    def given(index, netrc="", **variables):
        spec = f'version: 1\nstages: {{deps: {{index: "{index}"}}}}\n'
        write(tmp_path, {"netrc": netrc, "stress.yaml": spec})
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return dict(install_variables(load_spec(folder=tmp_path)))["UV_INDEX"].split()[0]

    return given


@pytest.mark.parametrize(
    "other",
    [
        "https://other.invalid/simple",
        "http://packages.invalid/simple",
        "https://packages.invalid:8443/simple",
        "https://packages.invalid.other.invalid/simple",
    ],
)
def test_credentials_go_to_their_own_index_only(given, other):
    variables = {_URL: INDEX, _PASSWORD: "pw"}
    assert (
        given(f"{INDEX}/team", **variables) == "https://__token__:pw@packages.invalid/simple/team"
    )
    assert given(other, "default login me password pw") == other


def test_a_repository_cannot_choose_among_the_users_logins(given, tmp_path):
    netrc = "machine packages.invalid login me password pw"
    with pytest.raises(SetupError, match=f"set {_URL}"):
        given(INDEX, netrc)
    edit_spec("stages.deps.index", INDEX, layer="user", file=tmp_path / "stress.yaml")
    assert given(INDEX, netrc) == "https://me:pw@packages.invalid/simple"


def test_the_users_other_indexes_are_kept(given, tmp_path):
    given(INDEX, UV_INDEX="https://more.invalid/simple")
    assert dict(install_variables(load_spec(folder=tmp_path))) == {
        "UV_INDEX": f"{INDEX} {os.environ['UV_INDEX']}"
    }


@pytest.mark.parametrize("url", ["https://me:hunter2@p.invalid/", "https://p.invalid/?k=hunter2"])
def test_credentials_in_a_spec_are_refused_and_not_repeated(given, url):
    with pytest.raises(SpecError, match="must hold no credentials") as refusal:
        given(url)
    assert "hunter2" not in str(refusal.value)


def test_a_malformed_netrc_is_not_quoted(given):
    with pytest.raises(SetupError, match="is malformed") as refusal:
        given(INDEX, "machine packages.invalid password two hunter2")
    assert "hunter2" not in str(refusal.value)
