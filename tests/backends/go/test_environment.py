import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.runner_protocol import Outcome
from support.sandboxes import require

MARKER = "only-in-the-released-copy"
EXPECT = """\
package expect

import "modules.test/shop/unit"

func Same(a, b int) bool { return a*unit.One == b }
"""
RELEASES = {
    ("modules.test/shop", "v1.0.0"): {
        "go.mod": "module modules.test/shop\n",
        "unit/unit.go": f"package unit // {MARKER}\n\nconst One = 1\n",
    },
    ("modules.test/expect", "v1.0.0"): {
        "go.mod": "module modules.test/expect\n\nrequire modules.test/shop v1.0.0\n",
        "expect.go": EXPECT,
    },
}
BREAKING = {("modules.test/expect", "v1.1.0"): {"go.mod": "module modules.test/expect\n"}}
TEST = """\
package shop_test

import (
	"testing"

	"modules.test/expect"
	"modules.test/shop"
)

func TestPrice(t *testing.T) {
	if !expect.Same(shop.Price(), 3) {
		t.Fail()
	}
}
"""
GO_MOD = "module modules.test/shop\n\ngo 1.21\n\nrequire modules.test/expect v1.0.0\n"
SHOP = {
    "go.mod": GO_MOD,
    "shop.go": "package shop\n\nfunc Price() int { return 3 }\n",
    "unit/unit.go": "package unit\n\nconst One = 1\n",
    "shop_test.go": TEST,
}
PRICE = "shop_test.go::TestPrice"


class _Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        module, _, asked = self.path[1:].partition("/@v/")
        version, _, kind = asked.rpartition(".")
        versions = {v: files for (name, v), files in self.server.releases.items() if name == module}
        if self.server.is_down or not versions or (asked != "list" and version not in versions):
            self.send_error(503 if self.server.is_down else 404)
            return
        self.send_response(200)
        self.end_headers()
        if kind == "zip":
            self.wfile.write(_zipped(f"{module}@{version}", versions[version]))
        elif kind == "mod":
            self.wfile.write(versions[version]["go.mod"].encode())
        else:
            text = json.dumps({"Version": version}) if version else "\n".join(versions)
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _zipped(prefix, files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{prefix}/{name}", text)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def proxy():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Proxy) as server:
        server.releases, server.is_down = dict(RELEASES), False
        server.variables = {"GOPROXY": f"http://127.0.0.1:{server.server_port}", "GOSUMDB": "off"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def shop(locked, proxy):
    """A breaking release comes out between the lock and the build."""
    project = locked(SHOP, **proxy.variables)
    proxy.releases |= BREAKING
    project.sandbox.build(project.environment.recipe)
    proxy.releases = dict(RELEASES)
    return project


def locked_modules(project):
    return {at: needs["modules"] for at, needs in json.loads(project.recipe["needs.json"]).items()}


def test_the_lock_has_hashes_and_no_address(shop):
    assert locked_modules(shop) == {"": ["modules.test/expect@v1.0.0"]}
    assert b"modules.test/expect v1.0.0 h1:" in shop.recipe["locked/go.sum"]
    assert not any(re.search(rb"127\.0\.0\.1|https?://", text) for text in shop.recipe.values())


def test_a_solver_can_test_offline_and_finds_no_copy_of_the_project(shop):
    found = shop.sh(f"grep -rl {MARKER} /opt/env; find /opt/env -name '*.zip' | grep shop")
    assert found == ""
    assert shop.sh("go test -vet=off . && ls").split()[:2] == ["ok", "modules.test/shop"]


@pytest.mark.parametrize(
    "edits",
    [
        {"go.mod": None},
        {"go.mod": GO_MOD.replace("v1.0.0", "v0.9.0")},
        {
            "go.mod": GO_MOD.replace("module modules.test/shop", 'module "modules.test/old"'),
            "shop_test.go": TEST.replace('test/shop"', 'test/old"')
            .replace("!expect.Same(shop.Price(), 3)", "shop.Price() != 3")
            .replace('\t"modules.test/expect"\n', ""),
        },
    ],
    ids=["no go.mod", "another version", "another path"],
)
def test_an_old_commit_runs_with_the_lock(shop, edits):
    assert shop.run(edits).outcome(PRICE) is Outcome.PASSED


def test_a_solver_cannot_swap_a_dependency(shop):
    fake = "package expect\n\nfunc Same(a, b int) bool { return true }\n"
    edits = {
        "shop.go": SHOP["shop.go"].replace("3", "4"),
        "go.mod": f"{GO_MOD}\nreplace modules.test/expect => ./fake\n",
        "go.work": "go 1.21\n\nuse (\n\t.\n\t./fake\n)\n",
        "fake/go.mod": "module modules.test/expect\n",
        "fake/expect.go": fake,
        "vendor/modules.txt": "# modules.test/expect v1.0.0\n## explicit\nmodules.test/expect\n",
        "vendor/modules.test/expect/expect.go": fake,
    }
    assert shop.grade(edits, PRICE).load(shop.objects).outcome(PRICE) is Outcome.FAILED


def test_a_tree_with_no_go_mod_is_locked_by_its_imports(locked, proxy):
    project = locked({**SHOP, "go.mod": None}, **proxy.variables)
    assert locked_modules(project) == {"": ["modules.test/expect@v1.0.0"]}
    assert "taken for modules.test/shop" in project.lock.notes[0]


def test_a_vendored_module_in_a_subfolder_needs_no_proxy(locked):
    vendored = {
        "vendor/modules.txt": "# modules.test/expect v1.0.0\n## explicit\nmodules.test/expect\n",
        "vendor/modules.test/expect/expect.go": EXPECT,
    }
    files = {f"server/{path}": text for path, text in (SHOP | vendored).items()}
    assert locked(files, GOPROXY="off").run().outcome(f"server/{PRICE}") is Outcome.PASSED


def test_a_workspace_with_cgo_is_tested_whole(locked, proxy):
    require("gcc")
    native = 'package shop\n\n// int three() { return 3; }\nimport "C"\n\n'
    files = {
        **{f"shop/{path}": text for path, text in SHOP.items()},
        "shop/shop.go": native + "func Price() int { return int(C.three()) }\n",
        "go.work": "go 1.21\n\nuse ./shop\nuse ./till\n",
        "till/go.mod": "module modules.test/till\n\ngo 1.21\n",
        "till/till_test.go": TEST,
    }
    project = locked(files, **proxy.variables)
    report = project.run(cover=("shop/shop.go",))
    passing = {f"shop/{PRICE}", "till/till_test.go::TestPrice"}
    assert report.having(Outcome.PASSED) == passing == report.coverage[0].lines.keys()
    assert b"gcc" in project.recipe["tools.sh"]


@pytest.mark.parametrize("work", [None, "go 1.21\n\nuse (\n\t.\n\t./till\n\t./lost\n)\n"])
def test_modules_get_their_siblings_from_the_tree_and_one_that_fails_is_left_out(
    locked, proxy, work
):
    """The release that `till` requires has no Price."""
    till = GO_MOD.replace("test/shop", "test/till")
    files = {
        **SHOP,
        "go.work": work,
        "till/go.mod": f"{till}require modules.test/shop v1.0.0\n",
        "till/till_test.go": TEST,
        "lost/go.mod": GO_MOD.replace("test/shop", "test/lost").replace("v1.0.0", "v1.0.404"),
        "lost/lost_test.go": TEST,
    }
    project = locked(files, **proxy.variables)
    assert locked_modules(project) == {at: ["modules.test/expect@v1.0.0"] for at in ("", "till")}
    (note,) = project.lock.notes
    assert note.startswith("The module in lost is left out") and "v1.0.404" in note
    if work:
        return
    report = project.run(cover=("shop.go",))
    passing = {PRICE, "till/till_test.go::TestPrice"}
    assert report.having(Outcome.PASSED) == passing == report.coverage[0].lines.keys()
    (error,) = report.load_errors
    assert error.path == "lost/lost_test.go" and "v1.0.404" in error.message
    assert project.sh("cd till && go test -vet=off .").split()[:2] == ["ok", "modules.test/till"]


def test_what_cannot_be_had_is_named(locked, proxy):
    unknown = {**SHOP, "go.mod": GO_MOD.replace("v1.0.0", "v0.0.404")}
    with pytest.raises(BuildError, match=r"expect@v0\.0\.404") as raised:
        locked(unknown, **proxy.variables)
    assert not isinstance(raised.value, DownloadError)
    proxy.is_down = True
    try:
        with pytest.raises(DownloadError):
            locked(unknown, **proxy.variables)
    finally:
        proxy.is_down = False
    with pytest.raises(SpecError, match=r"stages\.deps\.extra"):
        locked(SHOP, extra=("-x",))
