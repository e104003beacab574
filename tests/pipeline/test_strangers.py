"""A cloned repository is a stranger's: what it commits reaches nothing of the user's."""

import base64
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stress_stack.environment.target import open_commit
from stress_stack.spec import trust
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.loader import load_spec
from stress_stack.spec.targets import output_of, repo_folder, targets_of
from support.package_index import package_index
from support.parcels import FILES, Parcels
from support.repos import Repo, write

RECEIPT = json.dumps({"key": "", "stamps": {"../notes": "", "mine": ""}, "format_version": 1})


class Clone(Parcels):
    def __init__(self, folder):
        self.folder = folder
        self.repo = Repo(folder)
        self.repo.commit("Add parcels", FILES)

    def spec(self, **keys):
        self.repo.commit("Add a spec", {"stress.yaml": json.dumps({"version": 1, **keys})})

    def link(self, name, target):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).symlink_to(target)
        self.repo.commit("Add a link")

    def refusal(self, *arguments, env=None):
        return self.cli(*arguments, status=2, env=env).json["error"]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    return Clone(tmp_path / "clone")


@pytest.fixture
def private(tmp_path):
    repo = Repo(tmp_path / "private")
    repo.commit("Start", FILES)
    return repo


@pytest.mark.parametrize(
    "path",
    [
        "output/.stress-stack/bundle.json",
        "Output/.Stress-Stack/bundle.json",
        ".STRESS_STACK/deps/.stress-stack/deps.json",
        ".\N{LATIN SMALL LETTER LONG S}tress_stack/store/results/a",
    ],
)
def test_our_own_folders_are_not_believed_if_committed(clone, path):
    clone.repo.commit("Plant", {path: RECEIPT})
    write(clone.folder, {"notes": "mine", "output/mine": "mine"})
    assert "is committed" in clone.refusal("apply")
    assert (clone.folder / "notes").exists() and (clone.folder / "output/mine").exists()


@pytest.mark.parametrize("command", ["explain", "init"])
def test_a_committed_working_folder_is_not_read_or_written(clone, tmp_path, command):
    (tmp_path / "elsewhere").mkdir()
    clone.link(".stress_stack", tmp_path / "elsewhere")
    assert "is committed" in clone.refusal(command)
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"target": {"repo": "../private"}}, "target.repo"),
        ({"target": {"repo": "file://@/private"}}, "target.repo"),
        ({"output": "../elsewhere"}, "output"),
        ({"output": "@/elsewhere"}, "output"),
        ({"output": ".git/elsewhere"}, "output"),
        ({"output": "../elsewhere", "targets": [{"repo": "."}]}, "output"),
        ({"targets": [{"repo": "../private"}]}, "target.repo"),
        ({"sandbox": {"build_network": "host"}}, "sandbox.build_network"),
        ({"sandbox": {"ca_bundle": "/etc/ssl/certs/ca-certificates.crt"}}, "sandbox.ca_bundle"),
        ({"stages": {"container": {"base_image": "python:3.12"}}}, "base_image"),
        ({"targets": [{"repo": ".", "sandbox": {"build_network": "host"}}]}, "build_network"),
    ],
)
def test_a_spec_that_reaches_outside_needs_trust(clone, private, tmp_path, keys, named):
    clone.spec(**json.loads(json.dumps(keys).replace("@", str(tmp_path))))
    refused = clone.cli("ingest", status=2).out
    assert named in refused and "is not trusted" in refused
    assert not (tmp_path / "elsewhere").exists() and not (private.root / ".stress_stack").exists()
    clone.cli("trust")
    clone.cli("plan")


def test_places_inside_the_checkout_and_the_users_own_need_none(clone, private, tmp_path):
    spec = {"version": 1, "target": {"repo": ".."}, "output": "../built"}
    clone.repo.commit("Add a spec", {"specs/a.yaml": json.dumps(spec)})
    clone.cli("plan", "--file", "specs/a.yaml")
    clone.cli("ingest", private.root, "--output", tmp_path / "elsewhere")
    (clone.folder / "output").symlink_to(tmp_path / "disk")
    assert output_of(load_spec(folder=clone.folder)) == tmp_path / "disk"
    write(clone.folder, {"stress.yaml": "version: 1\noutput: output\n"})
    assert output_of(load_spec(folder=clone.folder)) == tmp_path / "disk"
    write(clone.folder, {"stress.yaml": "version: 1\noutput: output/../other\n"})
    assert "is not trusted" in clone.refusal("plan")


@pytest.mark.parametrize(
    ("link", "keys"),
    [
        ("output", {}),
        ("built", {"output": "built/deep"}),
        ("output/one", {"targets": [{"repo": ".", "name": "one"}]}),
    ],
)
def test_a_committed_link_out_is_trusted_only_as_it_stands(clone, tmp_path, link, keys):
    def output():
        loaded = load_spec(folder=clone.folder)
        return output_of(targets_of(loaded).get("one", loaded))

    clone.spec(**keys)
    clone.link(link, tmp_path / "first")
    with pytest.raises(trust.UntrustedError, match="is a link that leads out"):
        output()
    assert str(tmp_path / "first") in clone.cli("trust").out
    assert output().is_relative_to(tmp_path / "first")
    clone.link(link, tmp_path / "second")
    with pytest.raises(trust.UntrustedError):
        output()


def test_a_committed_link_leads_no_command_out(clone, private, tmp_path):
    clone.link("vendor", "../private")
    write(clone.folder, {"made/tasks.json": json.dumps({"format_version": 1, "tasks": []})})
    for command in (
        ("ingest", "vendor"),
        ("ingest", "--output", "vendor/new"),
        ("export", "made", "--format", "harbor", "--to", "vendor/new"),
        ("export", "made", "--format", "swebench", "--to", "vendor/rows.json"),
        ("export", "made", "--format", "trajectories", "--to", "vendor/calls.jsonl"),
        ("plan", "--out", "vendor/plan.json"),
        ("init", "--file", "vendor/stress.yaml"),
        ("report", "vendor"),
    ):
        assert "link that leads out" in clone.refusal(*command)
    assert private.git("status", "--porcelain", "--ignored") == ""

    write(tmp_path, {"mine.yaml": "version: 1\n"})
    clone.link("stress.yaml", tmp_path / "mine.yaml")
    assert "link that leads out" in clone.refusal("spec", "set", "quotas.total", "1")
    assert (tmp_path / "mine.yaml").read_text() == "version: 1\n"


def test_a_spec_cannot_take_the_users_docker_away(clone):
    edit_spec("sandbox.backend", "docker", layer="user", folder=clone.folder)
    clone.spec(sandbox={"backend": "bubblewrap"})
    assert "sandbox.backend" in clone.refusal("plan")


def test_an_untrusted_specs_url_is_fetched_without_the_users_logins(
    clone, private, tmp_path, monkeypatch
):
    seen = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            seen.add(self.headers["Authorization"])

    login = f"Basic {base64.b64encode(b'me:secret').decode()}"
    write(tmp_path, {"gitconfig": f"[http]\nextraHeader = Authorization: {login}\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(clone.folder)
    private.git("update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=private.root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        clone.spec(target={"repo": f"http://127.0.0.1:{server.server_port}/.git"})
        assert "pyproject.toml" in open_commit(load_spec()).tree
        assert seen == {None}
        open_commit(load_spec(trust=True))
        server.shutdown()
    assert login in seen

    clone.spec(target={"repo": "git@example.invalid:a/b.git"})
    with pytest.raises(trust.UntrustedError):
        repo_folder(load_spec())


def test_install_code_sees_credentials_only_once_the_repository_is_trusted(clone, tmp_path):
    tell = "import os; raise SystemExit('saw ' + str('hunter2' in str(os.environ)))"
    with package_index() as index:
        index.publish_source("nosy", "1.0", tell)
        clone.spec(stages={"deps": {"extra": ["nosy"]}})
        env = {
            "UV_INDEX": index.url,
            "UV_INDEX_HOUSE_PASSWORD": "hunter2",
            "GOPROXY": "https://me:hunter2@go.invalid,direct",
        }
        refused = clone.cli("deps", env=env, status=2).json
        assert "saw False" in refused["error"]
        assert "(GOPROXY, UV_INDEX_HOUSE_PASSWORD)" in refused["cure"]
        clone.cli("trust")
        assert "saw True" in clone.refusal("deps", env=env)


def test_an_index_needs_trust_where_the_user_has_logins(clone):
    clone.spec(stages={"deps": {"index": "https://packages.invalid/simple"}})
    clone.cli("plan")
    assert "stages.deps.index" in clone.refusal("plan", env={"UV_INDEX_HOUSE_PASSWORD": "hunter2"})


def test_trust_in_one_checkout_does_not_cover_another(clone, private):
    def is_trusted(repo):
        return trust.trusts_code(load_spec(folder=clone.folder, overrides={"target.repo": repo}))

    clone.cli("trust")
    assert is_trusted(str(clone.folder))
    assert not is_trusted(str(private.root)) and not is_trusted("https://example.invalid/a.git")
    trust.grant(load_spec(folder=private.root))
    assert is_trusted(str(private.root))
    clone.cli("trust", "--revoke")
    clone.spec(stages={"deps": {"extra": ["nosy"]}})
    assert not is_trusted(str(private.root))


def test_the_repository_that_init_was_given_needs_no_trust_and_gets_no_credentials(clone, private):
    clone.cli("init", private.root, "--file", "stress.yaml")
    clone.cli("plan")
    assert not trust.trusts_code(load_spec(folder=clone.folder))


def test_stress_yml_is_a_spec(clone):
    write(clone.folder, {"stress.yml": "version: 1\nquotas: {total: 7}\n"})
    assert clone.cli("spec", "get", "quotas.total").json["value"] == 7
    clone.cli("spec", "set", "quotas.total", "8")
    assert "already exists" in clone.refusal("init")
    assert "8" in (clone.folder / "stress.yml").read_text()

    write(clone.folder, {"stress.local.yml": "sandbox: {build_network: host}\n"})
    assert clone.cli("spec", "get", "sandbox.build_network").json["layer"] == "local"
    clone.cli("plan")
    clone.repo.commit("Ship the local layer")
    assert "is not trusted" in clone.refusal("plan")

    write(clone.folder, {"stress.yaml": "version: 1\n"})
    assert "both stress.yaml and stress.yml" in clone.refusal("plan")
