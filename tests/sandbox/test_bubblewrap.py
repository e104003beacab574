"""What only bubblewrap has to get right: the host's files, and its own folders in the store."""

import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from stress_stack.domain.errors import BuildError, SandboxError, SetupError
from stress_stack.sandbox.process import Ending, Limits
from stress_stack.sandbox.protocol import HostToolchain, SandboxSettings
from stress_stack.store.trees import Entry, Mode
from support.sandboxes import Rig, require

SETTINGS = SandboxSettings("bubblewrap")
BARE = HostToolchain("bare", (), (), ())
STAMP = "cat /proc/sys/kernel/random/uuid > /opt/env/id"
NOBODY = 65534


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    require("bwrap")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def rig(tmp_path):
    return Rig.open(tmp_path / "store", SETTINGS, BARE)


def write(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("text")


def test_packages_home_checkout_and_store_are_masked_inside_a_bind(tmp_path, monkeypatch):
    real, prefix = tmp_path / "real", tmp_path / "prefix"
    write(real, "bin/tool", "lib/site-packages/project.py", "gems/project.rb", "gems/needed/file")
    write(real, "checkout/answer.py", "home/.netrc", "token")
    prefix.symlink_to(real)
    monkeypatch.setenv("HOME", str(real / "home"))
    host = HostToolchain("x", (prefix, prefix / "gems/needed"), (prefix / "gems",), ())
    settings = replace(SETTINGS, hidden=(real / "checkout", real / "token"))
    rig = Rig.open(real / "store", settings, host)
    ran = rig.sh(f"cd {prefix}; touch gems/new 2>/dev/null; grep -rsl '' . | sort")
    assert ran.log.split() == ["./bin/tool", "./gems/needed/file"]


def test_a_toolchain_that_is_the_home_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    rig = Rig.open(tmp_path / "store", SETTINGS, replace(BARE, binds=(tmp_path,)))
    with pytest.raises(SetupError, match="folder of its own"):
        rig.run("true")


def test_the_system_shows_no_installed_packages_or_private_files(tmp_path):
    rig = Rig.open(tmp_path, SETTINGS, replace(BARE, binds=(Path("/usr"),)))
    script = """ls -d /usr/local /usr/src /etc/shadow /etc/resolv.conf /var /run /root 2>/dev/null
        ls -d /usr/lib/python3*/*-packages/* /usr/lib/node_modules/* /usr/share/python-wheels/* \
            /usr/lib/google-cloud-sdk/* /usr/bin/env 2>/dev/null"""
    assert rig.sh(script).log == "/usr/bin/env\n"


def test_the_host_s_c_compiler_works_with_a_sanitizer(rig):
    require("cc")
    tree = rig.tree({"main.c": b'#include <stdio.h>\nint main(void) { puts("compiled"); }\n'})
    assert rig.sh("cc -fsanitize=address main.c && ./a.out", tree=tree).log == "compiled\n"


def test_one_folder_serves_tree_after_tree(rig):
    link = Entry(Mode.LINK, rig.objects.put(b"kept"))
    script = Entry(Mode.EXECUTABLE, rig.objects.put(b"file"))
    for shape in ({"a/b": b"1"}, {"a": b"file"}, {"a": script}, {"a": link}, {"a/c": b"2"}, {}):
        tree = rig.tree({"kept/file": b"same", **shape})
        assert rig.sh("cp -a . /out", tree=tree).outputs.digest == tree.digest
    assert len(list(rig.work.rglob("kept"))) == 1


def test_scratch_goes_with_its_owner_and_a_dead_owner_s_is_swept(tmp_path):
    write(tmp_path, "work/scratch/abandoned/file")
    first, second = (Rig.open(tmp_path, SETTINGS, BARE) for _ in range(2))
    tree = first.tree({"file": b"text"})
    assert [rig.run("cat", "file", tree=tree).log for rig in (first, second)] == ["text"] * 2
    assert len(list(tmp_path.glob("work/scratch/*/*/file"))) == 2
    del first, second
    gc.collect()
    assert [path.name for path in (tmp_path / "work/scratch").iterdir()] == ["lock"]


def test_a_bwrap_without_overlays_gets_copies(tmp_path, monkeypatch):
    old = tmp_path / "bin/bwrap"
    old.parent.mkdir()
    refusal = 'case "$*" in *--tmp-overlay*|*--disable-userns*) exit 1;; esac'
    old.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n')
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(old.parent), prepend=os.pathsep)
    rig = Rig.open(tmp_path / "store", SETTINGS, BARE)
    script = "cat file; echo new > file && grep -c 'overlay /testbed' /proc/mounts"
    tree = rig.tree({"file": b"old\n"})
    assert [rig.sh(script, tree=tree).log for _ in range(2)] == ["old\n0\n"] * 2
    assert not list(rig.work.rglob("file"))


@pytest.mark.parametrize("damage", ["files/id", "seal"])
def test_an_environment_is_reused_until_it_is_damaged(tmp_path, damage):
    def identity():
        return Rig.open(tmp_path, SETTINGS, BARE).installing(STAMP).run("cat", "/opt/env/id").log

    with ThreadPoolExecutor(3) as pool:
        (first,) = {future.result() for future in [pool.submit(identity) for _ in range(3)]}
    (path,) = tmp_path.glob(f"work/environments/*/{damage}")
    path.write_text("")
    assert identity() not in (first, "")


def test_a_failed_build_leaves_no_environment(rig):
    with pytest.raises(BuildError):
        rig.installing(f"{STAMP}; false; true").run("true")
    assert not list(rig.work.rglob("id"))


def test_the_target_s_code_cannot_write_to_the_cache_that_builds_use(rig):
    rig.installing("echo pure > /downloads/wheel").sh("echo bad > /downloads/wheel", installs=True)
    later = rig.installing("cp /downloads/wheel /opt/env")
    assert later.sh("cat /opt/env/wheel /downloads/wheel", installs=True).log == "pure\nbad\n"


def test_a_sandbox_that_cannot_start_is_an_error_and_not_a_result(rig):
    with pytest.raises(SandboxError, match="could not start"):
        rig.run("true", mounts=(("/usr/bin/inside", rig.tree({}).digest),))


def become_an_ordinary_user():
    # With one of these ignored, as under nohup, a sandbox starts through this interpreter.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    os.chdir("/")


def as_an_ordinary_user():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        rig = Rig.open(Path(folder), SETTINGS, BARE).installing("echo built > /opt/env/file")
        script = """id -un; cat /opt/env/file; echo more >> file; mkdir /out/shut
            cp file /out/shut; chmod 0 /out/shut/file /out/shut /out"""
        ran = rig.sh(script, tree=rig.tree({"file": b"text\n"}))
        crowd = rig.sh("for n in $(seq 40); do sleep 600 & done; wait", limits=Limits(processes=20))
        glutton = rig.sh("tail /dev/zero", limits=Limits(memory=2**26))
        return ran.log, dict(ran.outputs), crowd.result.ending, glutton.result.ending


def test_it_needs_no_root():
    # A fork, because the other user may be unable to read this interpreter's files.
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, become_an_ordinary_user) as pool:
        assert pool.submit(as_an_ordinary_user).result() == (
            "sandbox\nbuilt\n",
            {"shut/file": b"text\nmore\n"},
            Ending.TOO_MANY_PROCESSES,
            Ending.OUT_OF_MEMORY,
        )


def test_a_signal_that_the_caller_ignores_is_not_ignored_inside(rig):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        ran = rig.sh("grep SigIgn /proc/self/status")
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert int(ran.log.split()[1], 16) % 2**31 == 0


def test_a_cache_serves_one_repository_with_or_without_a_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    token = (("INDEX_TOKEN", "a-token-for-the-index"),)

    def seen(name, variables=token, owner="shop"):
        settings = SandboxSettings("bubblewrap", install_variables=variables, owner=owner)
        leave = f"touch /downloads/{name}; ls /downloads"
        rig = Rig.open(tmp_path / "store", settings).installing(f"{leave} > /opt/env/seen")
        return rig.sh(f"cat /opt/env/seen; {leave}", installs=True).log.split()

    assert seen("own") == ["own", "own"]
    assert seen("stranger", variables=()) == ["stranger", "stranger"]
    assert seen("neighbour", owner="till") == ["neighbour", "neighbour"]
    assert seen("second") == ["own", "second"] * 2
