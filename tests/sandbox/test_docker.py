"""What only Docker has to get right: images, the Dockerfile, and leaving the daemon clean."""

import io
import json
import ssl
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stress_stack.domain.errors import InputError, SandboxError
from stress_stack.sandbox.docker.containers import OWNER_LABEL
from stress_stack.sandbox.dockerfile import environment_dockerfile
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import Limits
from stress_stack.sandbox.protocol import SandboxSettings, ToolchainRequest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.image_registry import image_registry
from support.sandboxes import Rig, backend_ready, host_python, require

TOKEN = "a-token-for-the-index"
MARKER = "MarkerInEveryCertificate"
TOOLS = """mkdir /usr/lib/extra; echo system > /usr/lib/extra/library; echo x > ~/installer-cache
rm -r /usr/lib/python3/dist-packages/pip; echo edited > /etc/debian_version"""
INSTALL = """test -n "$INDEX_TOKEN"; echo x > /downloads/installer-cache
grep -c Marker $SSL_CERT_FILE > /opt/env/certificates"""


@pytest.fixture(scope="module")
def daemon():
    with backend_ready("docker") as daemon:
        yield daemon


@pytest.fixture
def client(daemon):
    with closing(daemon.client()) as client:
        yield client


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """The bundle is as large as a system's, which is more than one variable can hold."""
    bundle = tmp_path_factory.mktemp("trust") / "bundle.pem"
    blocks = (f"{ssl.PEM_HEADER}\n{MARKER}{n}{'A' * 1000}\n{ssl.PEM_FOOTER}\n" for n in range(250))
    bundle.write_text("".join(blocks))
    return SandboxSettings("auto", bundle, install_variables=(("INDEX_TOKEN", TOKEN),))


@pytest.fixture(scope="module")
def rig(daemon, settings, tmp_path_factory):
    return Rig.open(tmp_path_factory.mktemp("store"), settings).installing(INSTALL, TOOLS)


def test_auto_takes_docker_and_names_the_image_by_its_id(rig, daemon, client):
    assert rig.toolchain.backend == "docker"
    assert rig.toolchain.digest == client.inspect_image(daemon.image)["Id"]


def test_an_image_has_what_was_installed_and_nothing_that_installing_needed(rig, client):
    assert rig.run("cat", "/usr/lib/extra/library", "/opt/env/certificates").log == "system\n250\n"
    for image in client.images(all=True, quiet=True):
        records = json.dumps([client.history(image), client.inspect_image(image)])
        assert TOKEN not in records
        assert MARKER not in records
    (image,) = client.images("stress-stack-environment", quiet=True)
    with tarfile.open(fileobj=io.BytesIO(b"".join(client.get_image(image)))) as saved:
        (manifest,) = json.load(saved.extractfile("manifest.json"))
        added = b"".join(saved.extractfile(layer).read() for layer in manifest["Layers"][1:])
    assert b"usr/lib/extra/library" in added
    for unwanted in (TOKEN, MARKER, "installer-cache", "install.sh"):
        assert unwanted.encode() not in added


def test_what_a_recipe_removes_or_edits_in_the_base_image_stays_so(rig):
    ran = rig.sh("cat /etc/debian_version; cd /usr/lib/python3/dist-packages; ls -d pip wheel 2>&-")
    assert ran.log == "edited\nwheel\n"


def test_an_extended_dockerfile_is_built_and_run_offline_then_removed(rig, daemon, client):
    stage = """FROM environment AS verify
COPY . /testbed
CMD ls; cat /opt/env/certificates; ls /sys/class/net | grep -c eth; grep CapEff /proc/self/status; \
    echo "token:$INDEX_TOKEN"; exit 4
"""
    text = environment_dockerfile(daemon.image, ".ci/recipe") + stage
    recipe = rig.tree({"install.sh": INSTALL.encode(), "tools.sh": b""})
    files = {"source": b"", "junk/file": b"", ".dockerignore": b"junk\n.ci/*file\n"}
    context = rig.tree({".ci/Dockerfile": text.encode(), ".ci/recipe": recipe, **files})
    before = client.images(all=True, quiet=True)
    ran = rig.read(rig.sandbox.run_image(context.digest, ".ci/Dockerfile", Limits()))
    assert ran.log.split() == ["source", "250", "0", "CapEff:", "0" * 16, "token:"]
    assert ran.result.status == 4
    assert sorted(client.images(all=True, quiet=True)) == sorted(before)


def test_the_dockerfile_builds_with_the_plain_command_and_no_arguments(daemon, tmp_path):
    require("docker")
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/tools.sh").write_text("")
    (tmp_path / "recipe/install.sh").write_text("echo plain > /opt/env/file")
    (tmp_path / "Dockerfile").write_text(environment_dockerfile(daemon.image))
    docker = ["docker", "--host", daemon.host]
    subprocess.run([*docker, "build", "--network=none", "-t", "plain", tmp_path], check=True)
    command = [*docker, "run", "--rm", "--network=none", "plain", "cat", "/opt/env/file"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "plain\n"


def test_a_login_shell_keeps_the_environments_path(rig):
    ran = rig.installing("mkdir /opt/env/bin; ln -s /bin/true /opt/env/bin/git")
    for shell in ("bash", "sh"):
        assert ran.run(shell, "-lc", "command -v git").log == "/opt/env/bin/git\n"


def test_a_missing_credential_helper_stops_no_pull_or_build_and_a_tag_is_pinned(
    daemon, client, tmp_path, monkeypatch
):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))

    def opened(request):
        return open_sandbox(SandboxSettings("docker"), Objects(tmp_path), tmp_path, request)

    with image_registry() as (image, digest):
        request = ToolchainRequest(image, host_python)
        sandbox, toolchain = opened(request)
        assert toolchain.image == f"{image}@{digest}"
        assert opened(request.on(image))[1].image == image
        client.remove_image(image)
        assert opened(request.on(toolchain.image))[1] == toolchain
    context = Tree.of(Objects(tmp_path), {"Dockerfile": f"FROM {toolchain.image}\n".encode()})
    with pytest.raises(InputError, match="names no command"):
        sandbox.run_image(context.digest, "Dockerfile", Limits())
    client.remove_image(toolchain.digest, force=True)


def test_a_container_killed_from_outside_is_an_error_and_is_removed(rig, client):
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(rig.run, "sleep", "600")
        while not (running := client.containers(filters={"label": OWNER_LABEL})):
            assert not run.done()
            time.sleep(0.05)
        client.kill(running[0])
        with pytest.raises(SandboxError):
            run.result()
    assert not client.containers(all=True)


def test_only_a_dead_owner_s_containers_are_swept(rig, daemon, settings, client):
    rig.sandbox.build(rig.recipe)
    since = int(time.time())
    rig.run("true")
    created = client.events(since, int(time.time()) + 1, {"event": "create"}, decode=True)
    ours = list(created)[-1]["Actor"]["Attributes"][OWNER_LABEL]
    with subprocess.Popen(["true"]) as dead:
        owners = [ours, f"another-machine/0/{dead.pid}", f"{ours.rpartition('/')[0]}/{dead.pid}"]
    for owner in owners:
        client.create_container(daemon.image, "true", labels={OWNER_LABEL: owner})
    Rig.open(rig.work.parent, settings).sandbox.build(rig.recipe)
    left = client.containers(all=True)
    for container in left:
        client.remove_container(container)
    assert {container["Labels"][OWNER_LABEL] for container in left} == set(owners[:2])


def test_an_image_s_name_cannot_add_instructions():
    with pytest.raises(InputError, match="not an image's name"):
        environment_dockerfile("python\nRUN true")
