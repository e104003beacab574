"""The test runner on several packages: a command for each, and builds when the tests need them."""

import json

import pytest

from support.node import NodeProject, outcomes, write

# It leaves a line in the log each time that it runs.
BUILD = "echo BUILT $npm_package_name && mkdir dist && cp src.js dist/index.js"
HEAD = 'const { it } = require("node:test"), assert = require("node:assert");\n'


def package(name, *needs, **scripts):
    fields = {"name": name, "main": "dist/index.js", "scripts": scripts}
    return {f"p/{name}/package.json": json.dumps({**fields, "dependencies": dict.fromkeys(needs)})}


def a_test(name, body=""):
    return {f"p/{name}/a.test.js": f'{HEAD}{body}\nit("{name}", () => {{}});'}


WORKSPACE = {
    **package("base", build=BUILD),
    **package("core", "base", build=f"node -e 'require(\"base\")' && {BUILD}"),
    **package("app", "core", build="exit 1"),
    **package("alone", build=BUILD),
    "p/base/src.js": "module.exports = 1;",
    "p/core/src.js": 'module.exports = require("base") + 1;',
    **a_test("app", 'assert.equal(require("core"), 2);'),
    **a_test("alone"),
}
COMMANDS = "cd p/alone && node --test\ncd p/app && node --test\ncd p/gone && node --test"


@pytest.fixture
def project(tmp_path):
    return NodeProject(tmp_path, "node")


def run(project, capsys, files=WORKSPACE, command=COMMANDS, **request):
    """The report, and the packages that were built. The members are linked as an install would."""
    links = project.root / f"tree{project.runs + 1}/node_modules"
    links.mkdir(parents=True)
    for name in ("base", "core"):
        (links / name).symlink_to(f"../p/{name}")
    report = project.run(files, command, **request)
    lines = capsys.readouterr().out.splitlines()
    return report, [line.split()[1] for line in lines if line.startswith("BUILT")]


def test_siblings_are_built_in_order_and_a_broken_member_stops_no_other(project, capsys):
    report, built = run(project, capsys)
    assert (outcomes(report), built) == ({"alone": "passed", "app": "passed"}, ["base", "core"])
    assert [error.path for error in report.load_errors] == ["p/gone"]


def test_a_selected_test_starts_and_builds_nothing_else(project, capsys):
    report, built = run(project, capsys, tests=["p/alone/a.test.js::alone"])
    assert (outcomes(report), built, report.load_errors) == ({"alone": "passed"}, [], ())


def test_a_build_that_the_reference_did_not_need_is_tampering(project, capsys):
    allowed = ["the build script of base was needed"]
    report, _ = run(project, capsys, hidden=["p/app/a.test.js"], allowed_alterations=allowed)
    assert report.tampering == ("the build script of core was needed",)


def test_a_build_is_repeated_only_if_what_it_reads_has_changed(project, capsys, monkeypatch):
    write(project.root, {"cache/.keep": ""})
    monkeypatch.setenv("KIT_CACHE", str(project.root / "cache"))

    def after(change):
        report, built = run(project, capsys, {**WORKSPACE, **change}, paths=["p/app"])
        return outcomes(report), built

    assert after({}) == ({"app": "passed"}, ["base", "core"])
    assert after({"p/app/new.js": ""}) == ({"app": "passed"}, [])
    assert after({"p/base/src.js": "module.exports = 2;"}) == ({}, ["base", "core"])


@pytest.mark.parametrize(
    ("scripts", "files", "command"),
    [
        (
            {"test": "eslint . && echo BUILT own && touch made.js && node --test"},
            {".gitignore": "made.js\n", **a_test("own", 'require("./made");')},
            "node --test",
        ),
        (
            {"build": "echo BUILT own && mkdir out && cp a.test.js out"},
            a_test("own"),
            "node --test out/*.test.js",
        ),
        (
            {"test": "npm run test:a", "test:a": "echo BUILT own && touch made.js && node --test"},
            {".gitignore": "made.js\n", **a_test("own", 'require("./made");')},
            "node --test",
        ),
    ],
    ids=["a generated module", "compiled tests", "a step of another test script"],
)
def test_a_package_makes_its_own_files(project, capsys, scripts, files, command):
    files = {**package("own", **scripts), **files}
    report, built = run(project, capsys, files, f"cd p/own && {command}")
    assert (outcomes(report), built) == ({"own": "passed"}, ["own"])


@pytest.mark.parametrize("framework", ["vitest", "jest"])
def test_an_import_of_the_package_by_its_folder_builds_it(tmp_path, framework):
    project = NodeProject(tmp_path, framework)
    files = {
        "package.json": json.dumps({"main": "dist/index.js", "scripts": {"build": BUILD}}),
        "src.js": project.module("const one = 1;", "one"),
        "test/a.test.js": project.tests("\nit('own', () => assert.equal(own.one, 1));", own=".."),
    }
    assert outcomes(project.run(files)) == {"own": "passed"}


def test_a_module_that_is_only_unwritten_starts_no_build(project, capsys):
    report, built = run(project, capsys, {**WORKSPACE, **a_test("app", 'require("./new");')})
    assert built == [] and "./new" in report.load_errors[0].message


def test_a_launcher_gives_its_variables(project):
    files = {
        "launch.sh": 'shift; NAME=loaded exec "$@"',
        "a.test.js": f"{HEAD}it(process.env.NAME, () => {{}});",
    }
    assert outcomes(project.run(files, "sh launch.sh -- node --test")) == {"loaded": "passed"}


def test_a_project_of_vitest_that_needs_a_browser_stops_no_other(tmp_path):
    project = NodeProject(tmp_path, "vitest")
    settings = """
        const provider = { name: "none", options: {}, providerFactory() { throw new Error(); },
          serverFactory: async () => ({ spawn: () => ({ close() {} }), vite: { close() {} } }) };
        const browser = { enabled: true, provider, instances: [{ browser: "chromium" }] };
        export default { test: { projects: [{ test: { name: "web", browser } }, "p/*"] } };
    """
    files = {
        "vitest.config.mjs": settings,
        **package("unit"),
        "p/unit/a.test.js": project.tests("\nit('runs', () => {});"),
    }
    report = project.run(files)
    assert (outcomes(report), report.load_errors) == ({"[unit] runs": "passed"}, ())
    assert "need a browser" in report.notes[0]
