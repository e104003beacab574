"""Which back end is opened, and what is said when none works."""

import json
import shlex
import socket
import socketserver
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler
from threading import Thread

import pytest

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox import open_sandbox
from stress_stack.sandbox.bubblewrap import bwrap
from stress_stack.sandbox.protocol import SandboxSettings
from support.sandboxes import Rig, require


class DaemonWithoutImages(BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.path == "/version"
        self.answer(200 if known else 404, {"ApiVersion": "1.41", "message": "No such image"})

    def do_POST(self):
        self.answer(500, {"message": "the registry is out of reach"})

    def answer(self, status, document):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture(autouse=True)
def no_daemon(tmp_path, monkeypatch):
    require("bwrap")
    monkeypatch.setenv("DOCKER_HOST", "unix:///dev/null/docker.sock")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))


def test_auto_falls_back_when_no_daemon_answers_and_writes_nothing(tmp_path):
    rig = Rig.open(tmp_path, SandboxSettings())
    assert (rig.sandbox.name, rig.toolchain.backend) == ("bubblewrap", "bubblewrap")
    assert not rig.work.exists()


@pytest.fixture
def empty_daemon(no_daemon, monkeypatch):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socketserver.UnixStreamServer(f"{folder}/socket", DaemonWithoutImages) as server,
    ):
        Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        yield f"{folder}/socket"
        server.shutdown()


def test_auto_falls_back_when_the_image_is_not_to_be_had(tmp_path, empty_daemon):
    assert Rig.open(tmp_path, SandboxSettings()).sandbox.name == "bubblewrap"
    with pytest.raises(SetupError, match=r"can't get the image .*out of reach"):
        Rig.open(tmp_path, SandboxSettings("docker"))


def test_a_dead_socket_does_not_hide_a_live_one(tmp_path, empty_daemon, monkeypatch):
    dead = [f"{empty_daemon}-dead", f"{empty_daemon}-gone"]
    for path in dead:
        with socket.socket(socket.AF_UNIX) as left_behind:
            left_behind.bind(path)
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setattr(open_sandbox, "_SOCKETS", (*dead, empty_daemon))
    with pytest.raises(SetupError, match="out of reach"):
        Rig.open(tmp_path, SandboxSettings("docker"))
    monkeypatch.setattr(open_sandbox, "_SOCKETS", dead)
    with pytest.raises(SetupError, match=r"socket-dead \(Connection refused.*socket-gone"):
        Rig.open(tmp_path, SandboxSettings("docker"))


@pytest.mark.parametrize("helper", [None, "exit 1", "echo nonsense", "echo {}"])
def test_a_failed_pull_names_a_broken_credential_helper(
    tmp_path, empty_daemon, monkeypatch, helper
):
    (tmp_path / "config.json").write_text('{"credsStore": "broken"}')
    if helper:
        (tmp_path / "docker-credential-broken").write_text(f"#!/bin/sh\n{helper}\n")
        (tmp_path / "docker-credential-broken").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"out of reach; .* docker-credential-broken is missing"):
        Rig.open(tmp_path, SandboxSettings("docker"))


@pytest.mark.parametrize("text", ['{"auths": {"a": {"auth": "x"}}}', "[1]", '{"auths": {"a": 1}}'])
def test_malformed_docker_settings_are_named(tmp_path, empty_daemon, text):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(SetupError, match=r"config\.json can't be read"):
        Rig.open(tmp_path, SandboxSettings("docker"))


def test_docker_by_name_does_not_fall_back(tmp_path):
    with pytest.raises(SetupError, match=r"No Docker daemon answers at .*\(Not a directory\)"):
        Rig.open(tmp_path, SandboxSettings("docker"))


def test_with_neither_the_error_has_both_causes(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"No Docker daemon.*bubblewrap is not installed"):
        Rig.open(tmp_path, SandboxSettings())


@pytest.mark.parametrize(("switch", "is_apparmor"), [("1", True), (None, True), ("0", False)])
def test_forbidden_user_namespaces_are_explained(tmp_path, monkeypatch, switch, is_apparmor):
    monkeypatch.setattr(bwrap, "_APPARMOR_SWITCH", tmp_path / "switch")
    if switch:
        (tmp_path / "switch").write_text(f"{switch}\n")
    complaint = "bwrap: setting up uid map: Permission denied"
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=complaint) as raised:
        Rig.open(tmp_path, SandboxSettings())
    assert "Allow user namespaces" in raised.value.cure
    commands = [shlex.split(line) for line in raised.value.cure.splitlines()[1:]]
    profile = f'abi <abi/4.0>, profile bwrap "{tmp_path}/bwrap" flags=(unconfined) {{ userns, }}'
    assert commands == is_apparmor * [
        ["echo", profile, "|", "sudo", "tee", "/etc/apparmor.d/bwrap"],
        ["sudo", "apparmor_parser", "-r", "/etc/apparmor.d/bwrap"],
    ]


def test_the_sdk_is_not_imported_without_a_socket(tmp_path, monkeypatch):
    code = f"""
import sys
from pathlib import Path
from stress_stack.sandbox import open_sandbox as choice, protocol
from stress_stack.store.objects import Objects
choice._SOCKETS = ("{tmp_path}/absent.sock",)
request = protocol.ToolchainRequest("image", lambda: protocol.HostToolchain("x", (), (), ()))
store = Path("{tmp_path}")
sandbox, _ = choice.open_sandbox(protocol.SandboxSettings(), Objects(store), store, request)
print(sandbox.name, "docker" in sys.modules)
"""
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "bubblewrap False\n"
