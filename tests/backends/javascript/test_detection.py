"""Layout, detection and the recipe's files: all that is read without running anything."""

import json

import pytest

from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.backends.javascript.linter import eslint_findings
from stress_stack.backends.javascript.lock import InstallFiles, portable_lock
from stress_stack.backends.javascript.manifests import NodeWorkspace
from stress_stack.backends.javascript.toolchain import allows
from stress_stack.domain.errors import SpecError
from stress_stack.domain.runner_protocol import LoadError, RunReport

BUILD_TOOL = JAVASCRIPT.build_tool
A_TEST = 'it("works", () => {});'


def tree(files):
    texts = {
        path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()
    }
    return {path: text.encode() for path, text in texts.items()}


def detected(files):
    return BUILD_TOOL.detect(tree(files), BUILD_TOOL.layout(tree(files)))


def declared(files, folder=""):
    files = tree(files)
    return InstallFiles(
        files, NodeWorkspace.around(files, folder), folder, {}, frozenset({"husky"})
    )


def test_each_file_has_its_role():
    files = {
        "package.json": {"scripts": {"test": "jest"}},
        "jest.config.js": 'module.exports = { setupFilesAfterEnv: ["<rootDir>/src/prepare.ts"] };',
        "tsconfig.json": '{ // compiled\n"compilerOptions": {"outDir": "./lib"},}',
        "src/index.ts": 'export * from "./testing"; export * from "./test.js";',
        "src/test.ts": A_TEST,
        "tests.js": A_TEST,
    }
    roles = {
        "source": "src/index.ts src/latest.ts src/test.ts src/testing/index.ts src/a-test.ts",
        "test": "test/help.js src/a.test.ts src/__tests__/b.js src/fixtures/c.json src/prepare.ts "
        "tests.js src/__snapshots__/a.test.ts.snap",
        "runner": "package.json vite.config.mts .mocharc.yml src/.babelrc __mocks__/fs.js "
        "src/node_modules/chai/index.js",
        "other": "lib/index.js dist/x.js eslint.config.mjs examples/a.js index.d.ts .eslintrc.js",
    }
    wanted = {path: role for role, paths in roles.items() for path in paths.split()}
    layout = BUILD_TOOL.layout(tree(dict.fromkeys(wanted, "") | files))
    assert {path: layout.role(path).value for path in wanted} == wanted


@pytest.mark.parametrize(
    "top",
    [
        {"package.json": {"workspaces": ["packages/*"], "scripts": {"test": "npm test -ws"}}},
        {"package.json": {}, "pnpm-workspace.yaml": "packages:\n  # ours\n  - 'packages/**'\nx: 1"},
        {"package.json": {}, "pnpm-workspace.yaml": '\ufeffpackages: ["./packages/*"]\r\n'},
    ],
)
def test_a_workspace_that_only_gathers_packages_yields_its_tested_one(top):
    files = {
        **top,
        "packages/core/package.json": {"name": "core", "scripts": {"test": "mocha"}},
        "packages/site/package.json": {"name": "site"},
        **dict.fromkeys(["packages/core/index.js", "packages/core/test/a.js"], ""),
        **dict.fromkeys([f"packages/site/{name}.js" for name in "abc"], ""),
    }
    layout = BUILD_TOOL.layout(tree(files))
    assert (layout.root, layout.aside) == ("packages/core", ("packages/site",))
    assert detected(files).values("workspace") == ["packages/core", "packages/site"]


@pytest.mark.parametrize(
    ("scripts", "command"),
    [
        ({"test": "pnpm lint && vitest run --typecheck", "lint": "eslint --plugin jest"}, "vitest"),
        (
            {"test": "npm run a -- -t x && npm run b", "a": "jest --env node -w 2"},
            "jest --env node -t x",
        ),
        ({"test": "run-s lint test:*", "test:a": "c8 --all mocha -R dot -u tdd"}, "mocha -u tdd"),
        (
            {"test": "cross-env TZ=UTC nyc _mocha 'a b/*.js' 2>&1 | tee log"},
            "TZ=UTC mocha 'a b/*.js'",
        ),
        (
            {"test": "node --experimental-vm-modules node_modules/jest/bin/jest.js --coverage"},
            "NODE_OPTIONS=--experimental-vm-modules jest",
        ),
        ({"test": "tsx --test --test-reporter spec t/*.ts"}, "node --import tsx --test 't/*.ts'"),
        ({"test": "make test"}, "mocha"),
        ({"test": "npm test", "pretest": "echo 'unclosed"}, "mocha"),
    ],
)
def test_the_test_script_gives_the_command(scripts, command):
    project = detected({"package.json": {"scripts": scripts, "devDependencies": {"mocha": "11"}}})
    assert project.values("test_variable") == [f"TEST_COMMAND={command}"]


@pytest.mark.parametrize(("imported", "builds"), [("..", True), ("../src/index", False)])
def test_the_project_is_built_only_if_its_tests_import_the_output(imported, builds):
    scripts = {"pretest": "npm run build", "build": "rimraf dist && tsc -p .", "test": "mocha"}
    files = {
        "package.json": {"main": "dist/index.js", "scripts": scripts},
        "src/index.ts": "",
        "test/a.js": f'require("{imported}");',
    }
    assert ("TEST_BUILD=tsc -p ." in detected(files).values("test_variable")) is builds


def test_a_manifest_reads_as_it_was_saved():
    text = '\ufeff{\r\n // ours\r\n "name": "a//b", "license": {"type": "ISC"},\r\n}'
    project = detected({"package.json": text})
    assert (project.name, project.values("licence")) == ("a//b", ["ISC"])
    assert "is not JSON" in detected({"package.json": "{"}).values("problem")[0]


@pytest.mark.parametrize(
    ("wanted", "majors"),
    [
        (">= 20.1", [20, 22, 24]),
        ("^18.14.0 || >=24", [18, 24]),
        (">18 <22.0.0", [20]),
        ("16 - 20", [18, 20]),
        ("22.x", [22]),
        ("*", [18, 20, 22, 24]),
    ],
)
def test_ranges_of_node(wanted, majors):
    assert [major for major in (18, 20, 22, 24) if allows(wanted, major)] == majors


def test_the_image_follows_the_project_and_the_spec():
    def image(files, version=None):
        return BUILD_TOOL.toolchain(detected({"package.json": {}, **files}), version).image

    assert image({}) == "node:22-bookworm"
    assert image({".nvmrc": "v20.11.0\r\n"}) == "node:20-bookworm"
    assert image({"package.json": {"engines": {"node": ">=23"}}}) == "node:24-bookworm"
    assert image({".nvmrc": "20"}, "18.20") == "node:18.20-bookworm"
    with pytest.raises(SpecError, match=r"stages\.deps\.toolchain"):
        image({}, "16")


def test_a_recipe_has_no_script_credential_or_registry():
    entry = {"version": "1.0.0", "integrity": "sha512-A"}
    address = "https://packages.example/a/-/a-1.0.0.tgz"
    files = declared(
        {
            "package.json": {
                "version": "2.0.0",
                "scripts": {"prepare": "husky"},
                "devDependencies": {"a": "^1", "husky": "9"},
            },
            ".npmrc": "registry=https://packages.example\n//x/:_authToken=t\nlegacy-peer-deps=true",
            "package-lock.json": {"packages": {"node_modules/a": {**entry, "resolved": address}}},
        }
    ).files()
    assert json.loads(files["package.json"]) == {"devDependencies": {"a": "^1"}}
    assert json.loads(files["package-lock.json"]) == {"packages": {"node_modules/a": entry}}
    assert files[".npmrc"] == b"legacy-peer-deps=true\n"
    pnpm = "  a@1.0.0:\n    resolution: {integrity: sha512-A%s}\n%s    hasBin: true\n"
    noisy = pnpm % (f", tarball: {address}", "    deprecated: |-\n      See\n\n      this.\n")
    assert portable_lock("pnpm-lock.yaml", noisy.encode()).decode() == pnpm % ("", "")


@pytest.mark.parametrize(
    "lock",
    [
        {"yarn.lock": '"@x/a@0":\n  version "0.1.0"\n\n"@x/a@1", "@x/a@^1":\n  version "1.2.3"\n'},
        {"yarn.lock": '"@x/a@npm:1, @x/a@npm:^1":\r\n  version: 1.2.3\r\n'},
        {"bun.lock": '{\n  "packages": {\n    "@x/a": ["@x/a@1.2.3", "", {}],\n  },\n}'},
    ],
)
def test_yarn_and_bun_keep_their_direct_versions(lock):
    declarations = declared({"package.json": {"dependencies": {"@x/a": "^1"}}, **lock})
    assert json.loads(declarations.files()["package.json"]) == {"dependencies": {"@x/a": "1.2.3"}}
    assert "npm installs in place of" in declarations.notes[0]


def test_a_tool_that_was_left_out_returns_if_a_test_needs_it():
    project = detected({"package.json": {"devDependencies": {"typedoc": "^0.28", "np": "10"}}})
    errors = [LoadError("a.js", f"Cannot find module '{name}'") for name in ("typedoc/x", "other")]
    assert BUILD_TOOL.missing(project, RunReport(load_errors=tuple(errors))) == ("typedoc@^0.28",)


def test_findings_are_read_from_among_warnings():
    messages = [{"ruleId": "no-var", "line": 3, "message": "No."}, {"message": "File ignored."}]
    report = json.dumps([{"filePath": "/testbed/a.js", "messages": messages}], separators=",:")
    (finding,) = eslint_findings(f"(node:7) Warning: old\n{report}(node:7) Warning: new\n")
    assert (finding.path, finding.line, finding.rule) == ("/testbed/a.js", 3, "no-var")
