"""What both back ends promise, held against real sandboxes."""

import os
import random
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread

import pytest

from stress_stack.domain.errors import BuildError, CancelledError, InputError, SandboxError
from stress_stack.sandbox.process import PROJECT, VERIFIER, Ending, Limits
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.trees import Entry, Mode
from support.sandboxes import BACKENDS, Rig, backend_ready, host_python, processes_with, require

PASSWORD = "correct-horse-battery"
INDEX = f"https://ci:{PASSWORD}@index.invalid/simple"
MEBIBYTE = 2**20
INSTALLER = "#!/bin/sh\necho installer\n"
INSTALL = """
mkdir /opt/env/bin
printf '#!/bin/sh\\necho hello\\n' > /opt/env/bin/greet
chmod 777 /opt/env/bin/greet
python3 -c "{fetch}" > /opt/env/fetched
installer > /opt/env/installer
echo "${{#PIP_INDEX_URL}}" > /opt/env/index-length
cat /proc/sys/kernel/random/uuid > /opt/env/build-id
echo cached > /downloads/wheel
"""


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"a package")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Code that fetches from a server on the host, and a file with its certificate and key."""
    require("openssl")
    bundle = tmp_path_factory.mktemp("index") / "bundle.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=index -keyout - -out - -addext"
    command = [*request.split(), "subjectAltName=IP:127.0.0.1"]
    bundle.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bundle)
    with HTTPServer(("127.0.0.1", 0), Index) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever).start()
        url = f"https://127.0.0.1:{server.server_port}"
        yield f"import urllib.request as r; print(r.urlopen('{url}').read().decode())", bundle
        server.shutdown()


@pytest.fixture(scope="module", params=BACKENDS)
def rig(request, index, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    installer = tmp_path_factory.mktemp("tools") / "installer"
    installer.write_text(INSTALLER)
    installer.chmod(0o755)
    fetch, bundle = index
    settings = SandboxSettings(request.param, bundle, install_variables=(("PIP_INDEX_URL", INDEX),))
    host = replace(host_python(), installers=(("installer", installer),))
    tools = f"printf '{INSTALLER}' > /usr/local/bin/installer; chmod +x /usr/local/bin/installer"
    with backend_ready(request.param), pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield Rig.open(store, settings, host).installing(INSTALL.format(fetch=fetch), tools)


def new_marker():
    """A number of seconds to sleep, by which the sleeper can be found from outside."""
    return str(random.randrange(10**8, 10**9))


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_log_and_status_are_the_process_s_own(rig):
    ran = rig.sh("echo one; echo two >&2; cat; echo three; exit 7")
    assert (ran.result.ending, ran.result.status, ran.log) == (
        Ending.EXITED,
        7,
        "one\ntwo\nthree\n",
    )


def test_statuses_are_those_of_a_shell(rig):
    assert rig.sh("kill -SEGV $$").result.status == 139
    assert rig.run("no-such-program").result.status == 127


def test_the_environment_is_built_once_with_the_network_tools_and_credentials(rig):
    rig.sandbox.build(rig.recipe)
    first = rig.sh("greet; cd /opt/env; cat fetched installer index-length build-id").log
    assert first.splitlines()[:4] == ["hello", "a package", "installer", str(len(INDEX))]
    rig.sandbox.build(rig.recipe)
    assert first.endswith(rig.run("cat", "/opt/env/build-id").log)


def test_a_failed_build_ends_with_its_log_and_shows_no_secret(rig):
    broken = rig.installing('echo "no such package at $PIP_INDEX_URL" >&2; exit 3')
    with pytest.raises(BuildError, match="status 3") as raised:
        broken.sandbox.build(broken.recipe)
    masked = INDEX.replace(PASSWORD, "*" * len(PASSWORD))
    assert str(raised.value).endswith(f"no such package at {masked}")


def test_a_test_has_only_the_fixed_variables_and_its_own(rig):
    ran = rig.run("env", variables=(("MINE", "a b'$c"), ("TZ", "JST-9")))
    variables = dict(line.split("=", 1) for line in ran.log.splitlines())
    path = variables.pop("PATH")
    assert path.startswith("/opt/project/bin:/opt/env/bin:")
    assert path.endswith(":/usr/local/bin:/usr/bin:/bin")
    assert {name: variables[name] for name in variables.keys() - {"SHLVL", "_"}} == {
        "HOME": "/home/sandbox",
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        "MINE": "a b'$c",
        "PWD": "/testbed",
        "PYTHONHASHSEED": "0",
        "TZ": "JST-9",
    }


def test_a_test_finds_an_ordinary_unprivileged_machine(rig):
    ran = rig.python("""
import getpass, multiprocessing, os, pty, signal, socket
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(getpass.getuser(), os.getuid(), oct(os.umask(0)), int(status["CapEff"], 16))
print(socket.gethostbyname(socket.gethostname()), [name for _, name in socket.if_nameindex()][0])
server = socket.create_server(("localhost", 0))
socket.create_connection(server.getsockname())
multiprocessing.Lock()
print(os.isatty(pty.openpty()[1]), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
os.close(os.open("locked", os.O_CREAT, 0))
print(os.access("locked", os.R_OK))
""")
    assert ran.log == "sandbox 10001 0o22 0\n127.0.0.1 lo\nTrue True\nFalse\n"


def test_a_test_reaches_no_server_cache_or_certificate_of_an_install(rig, index):
    assert "Connection refused" in rig.python(index[0]).log
    ran = rig.sh(f"ls -d /downloads /opt/trust /opt/recipe {rig.work} 2>/dev/null")
    assert ran.log == ""


def test_an_install_has_them_but_shows_no_secret(rig, index):
    script = f"""python3 -c "{index[0]}"; installer; touch /downloads/more && echo $NO_PROXY
        grep -c PRIVATE $SSL_CERT_FILE; echo $PIP_INDEX_URL | tee /out/lock"""
    ran = rig.sh(script, installs=True)
    masked = INDEX.replace(PASSWORD, "*" * len(PASSWORD))
    assert ran.log.splitlines() == ["a package", "installer", "127.0.0.1", "0", masked]
    assert ran.outputs["lock"].decode().strip() == masked


def test_a_tree_arrives_and_returns_byte_for_byte(rig):
    tree = rig.tree(
        {
            "crlf.txt": b"a\r\nb",
            os.fsdecode(b"caf\xe9 \n.bin"): bytes(range(256)),
            "deep/" + "long-name/" * 20 + "empty": b"",
            "run": Entry(Mode.EXECUTABLE, rig.objects.put(b"#!/bin/sh\n")),
            "link": Entry(Mode.LINK, rig.objects.put(b"../../etc/passwd")),
        }
    )
    assert rig.sh("cp -a . /out", tree=tree).outputs.digest == tree.digest


def test_only_the_tree_and_throw_away_folders_are_writable_and_nothing_lasts(rig):
    tree = rig.tree({"file": b"old\n", "gone": b""})
    mounts = ((VERIFIER, tree.digest), (PROJECT, tree.edit({"file": b"layer\n"}).digest))
    script = f"""cat file gone {PROJECT}/file; ls -A /tmp/x ~/x /dev/shm/x 2>/dev/null; rm gone
        for f in file /tmp/x ~/x /dev/shm/x /x /usr/bin/x /opt/env/x /opt/env/bin/greet \
            {VERIFIER}/file {VERIFIER}/x; do (echo new > $f) 2>/dev/null && echo $f; done"""
    expected = "old\nlayer\nfile\n/tmp/x\n/home/sandbox/x\n/dev/shm/x\n"
    assert [rig.sh(script, tree=tree, mounts=mounts).log for _ in range(2)] == [expected] * 2


def test_outputs_are_read_without_following_links(rig):
    ran = rig.sh("""cd /out; ln -s /etc folder; mkfifo pipe; mkdir .git shut; echo x > .git/x
        echo kept > shut/file; ln shut/file twin; chmod 0 shut/file shut""")
    assert dict(ran.outputs) == {"shut/file": b"kept\n", "twin": b"kept\n"}
    assert ran.outputs.entries["folder"] == Entry(Mode.LINK, rig.objects.put(b"/etc"))


def test_bytecode_of_a_same_sized_source_is_not_trusted(rig):
    before = rig.tree({"sums.py": b"value = 3 + 1\n"})
    compiled = rig.sh("python3 -c 'import sums'; cp -r __pycache__ /out", tree=before).outputs
    after = compiled.edit({"sums.py": b"value = 3 - 1\n"})
    script = "python3 -c 'import sums; print(sums.value)'; find /opt/env -newer sums.py"
    assert len(compiled) == 1
    assert rig.sh(script, tree=after).log == "2\n"


def test_runs_side_by_side_each_see_their_own_tree(rig):
    def run(number):
        return rig.run("cat", "number", tree=rig.tree({"number": b"%d" % number})).log

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(6))) == list("012345")


@pytest.mark.parametrize(
    ("script", "limits", "ending"),
    [
        ("exec >&- 2>&-; sleep 600", Limits(seconds=2), Ending.TIMED_OUT),
        (
            """python3 -c 'import time; x = b"x" * 300 * 2**20; time.sleep(600)'""",
            Limits(memory=100 * MEBIBYTE),
            Ending.OUT_OF_MEMORY,
        ),
        (
            "head -c 150M /dev/zero > /tmp/big && sleep 600",
            Limits(memory=100 * MEBIBYTE),
            Ending.OUT_OF_MEMORY,
        ),
        (
            "for n in $(seq 40); do sleep 600 & done; wait",
            Limits(processes=20),
            Ending.TOO_MANY_PROCESSES,
        ),
        (
            """python3 -c 'import threading as t, time
for n in range(40): t.Thread(target=time.sleep, args=[600]).start()'""",
            Limits(processes=20),
            Ending.TOO_MANY_PROCESSES,
        ),
        ("yes", Limits(output_bytes=MEBIBYTE), Ending.TOO_MUCH_OUTPUT),
        ("yes > big", Limits(output_bytes=MEBIBYTE), Ending.TOO_MUCH_OUTPUT),
        (
            "for n in 1 2 3; do head -c 500K /dev/zero > /out/$n; done",
            Limits(output_bytes=MEBIBYTE),
            Ending.TOO_MUCH_OUTPUT,
        ),
        ("mkdir -p /out/$(seq -s / 1500 | tr -s 0-9 x)", Limits(), Ending.TOO_MUCH_OUTPUT),
    ],
    ids=["time", "heap", "tmp", "forks", "threads", "log", "file", "outputs", "depth"],
)
def test_each_limit_gives_its_ending(rig, script, limits, ending):
    ran = rig.sh(f"echo begun; {script}", limits=limits)
    assert (ran.result.ending, ran.result.ok) == (ending, False)
    assert ran.log.startswith("begun\n")


def test_reserved_and_shared_memory_is_not_overcounted(rig):
    code = """
import mmap, os, time
reserved = mmap.mmap(-1, 2**36, flags=mmap.MAP_PRIVATE, prot=0)
shared = b"x" * 60 * 2**20
os.fork(), os.fork()
time.sleep(0.5)
"""
    assert rig.python(code, limits=Limits(memory=150 * MEBIBYTE)).result.ok


def test_a_long_log_loses_its_middle(rig):
    ran = rig.run("seq", "100000", limits=Limits(log_bytes=20))
    assert ran.log == "1\n2\n3\n4\n5\n\n[... 588875 bytes left out ...]\n99\n100000\n"
    assert ran.result.ok


def test_a_daemon_dies_with_the_run(rig):
    marker = new_marker()
    script = f"setsid sleep {marker} & until grep -qs ^sleep /proc/$!/cmdline; do :; done"
    assert rig.sh(script).result.ok
    assert not processes_with(marker)


def test_cancelling_ends_every_process(rig):
    marker, cancel = new_marker(), Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(rig.sh, f"setsid sleep {marker} & wait", cancel=cancel)
        eventually(lambda: processes_with(marker))
        cancel.set()
        with pytest.raises(CancelledError):
            run.result()
    assert not processes_with(marker)


def test_cancelling_ends_a_silent_build_too(rig):
    marker, cancel = new_marker(), Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(rig.installing(f"sleep {marker}").run, "true", cancel=cancel)
        eventually(lambda: processes_with(marker))
        cancel.set()
        with pytest.raises(CancelledError):
            run.result()
    eventually(lambda: not processes_with(marker))


def test_every_process_dies_when_its_owner_is_killed(rig):
    marker = new_marker()
    code = f"""
import sys
from pathlib import Path
from stress_stack.sandbox.protocol import SandboxSettings
from support.sandboxes import Rig
rig = Rig.open(Path(sys.argv[1]), SandboxSettings({rig.sandbox.name!r}))
rig.installing({rig.install!r}, {rig.tools!r}).sh("setsid sleep {marker} & wait")
"""
    rig.sandbox.build(rig.recipe)
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code, rig.work.parent], env=variables) as owner:
        try:
            eventually(lambda: processes_with(marker) or owner.poll() is not None)
            assert owner.poll() is None
        finally:
            owner.kill()
    eventually(lambda: not processes_with(marker))


def test_a_toolchain_from_elsewhere_is_the_sandbox_s_failure(rig):
    with pytest.raises(SandboxError, match="toolchain"):
        replace(rig, toolchain=replace(rig.toolchain, digest="other")).run("true")


@pytest.mark.parametrize(
    "fields",
    [{"variables": (("A", "b\0c"),)}, {"variables": (("A=B", "c"),)}, {"mounts": (("a/..", ""),)}],
)
def test_a_malformed_process_is_refused(rig, fields):
    with pytest.raises(InputError):
        rig.run("true", **fields)
