"""The same promises, held against each test framework."""

import re
import time

import pytest

from support.node import PACKAGES, NodeProject, outcomes

SIGN = """
    const ZERO = 0;

    function sign(n) {
      if (n < ZERO) {
        return -1;
      }
      return 1;
    }
"""
SIGN_TESTS = """
    describe("sign", () => {
      it("below", () => {
        assert.equal(lib.sign(-2), -1);
      });
      it("above", () => {
        assert.equal(lib.sign(-2) < 0, true);
        assert.deepStrictEqual({ sign: lib.sign(2) }, { sign: 2 });
      });
    });
    it("apart", () => {});
"""
ODD = """
    for (const name of ["same", "same", "same #2", "a > b", "é [x] :: y\\nz", "\\ud800"]) {
      it(name, () => {});
    }
    describe("a", () => { it("b", () => {}); });
    it.skip("skipped", () => {});
    it("reads", () => { fs.readFileSync("src/sign.js"); });
    it("imports", () => { require("./nowhere"); });
    it("calendar", () => { throw new Error(`${Date.now()} ${new Date().getTimezoneOffset()}`); });
    describe("hooked", () => {
      beforeEach(() => { throw new Error("no database"); });
      it("one", () => {});
    });
"""
LIB = {"lib": "../src/sign.js"}


@pytest.fixture(scope="module", params=list(PACKAGES))
def project(request, tmp_path_factory):
    return NodeProject(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def report(project):
    files = {
        "src/sign.js": project.module(SIGN, "sign"),
        "src/unused.js": "// A comment.\nconsole.log(1);\n",
        "test/sign.test.js": project.tests(SIGN_TESTS, **LIB),
        "test/odd.test.js": project.tests(ODD, fs="fs"),
        "test/broken.test.js": project.tests("\nit('unseen', () => {);"),
    }
    sources = ["src/sign.js", "src/unused.js"]
    elsewhere = {"time_zone": "FAR-12:45", "days_ahead": 410}
    return project.run(files, cover=sources, sources=sources, conditions=elsewhere)


def test_each_test_has_its_own_id_and_outcome(report):
    passing = ("same", "same #2", "same #2 #2", "a > b", "a > b #2", "é [x] :: y\nz", "\\ud800")
    assert outcomes(report) == {
        **dict.fromkeys((*passing, "sign > below", "apart", "reads"), "passed"),
        "sign > above": "failed",
        "calendar": "failed",
        "skipped": "skipped",
        "imports": "unbuilt",
        "hooked > one": "errored",
    }
    assert [error.path for error in report.load_errors] == ["test/broken.test.js"]
    assert (report.tampering, report.alterations) == ((), ())


def test_a_failure_says_where_and_what(report):
    failure = report.by_id["test/sign.test.js::sign > above"]
    assert (failure.path, failure.line, failure.failure_line) == ("test/sign.test.js", 6, 8)
    assert failure.message.endswith("Expected: { sign: 2 }\nReceived: { sign: 1 }")


def test_coverage_is_by_test(report):
    sign, unused = report.coverage
    lines = {test.partition("::")[2]: set(ran) - {3} for test, ran in sign.lines.items()}
    assert lines["sign > below"] & {4, 5, 7} == {4, 5}
    assert lines["sign > above"] >= {4, 5, 7}
    assert 1 in lines[""] and not lines[""] & {4, 5, 7} and "apart" not in lines
    assert {1, 4, 5, 7} <= set(sign.statements)
    assert (unused.statements, unused.lines) == ((2,), {})


def test_only_a_test_that_reads_source_text_is_said_to(report):
    assert {r.id: r.reads for r in report.results if r.reads} == {
        "test/odd.test.js::reads": ("src/sign.js",)
    }


def test_the_calendar_and_zone_are_shifted(report):
    now, offset = report.by_id["test/odd.test.js::calendar"].message.split()[-2:]
    assert (round((int(now) / 1000 - time.time()) / 86400), offset) == (410, "-720")


def test_a_crash_hides_no_other_test(project):
    troubles = """
        it("killed", () => { process.kill(process.pid, "SIGKILL"); });
        it("next", () => {});
        it("unasked", () => { throw new Error(); });
    """
    files = {
        "test/a.test.js": project.tests("\nprocess.exit(0); it('unseen', () => {});"),
        "test/b.test.js": project.tests(troubles),
        "test/c.test.js": project.tests("\nit('elsewhere', () => {});"),
    }
    asked = ["test/b.test.js::killed", "test/b.test.js::next", "test/c.test.js::elsewhere"]
    report = project.run(files, tests=asked, paths=["test/a.test.js", "test/b.test.js"])
    assert outcomes(report) == {"killed": "crashed", "next": "passed"}
    assert [error.path for error in report.load_errors] == ["test/a.test.js"]


# What each framework lets a test do, and what `npm test` gives it.
_HABITS = """
    it("has the variables of a script", () => {
      assert.equal(process.env.npm_package_version, "1.2.3");
      assert.equal(process.env.NO_COLOR, undefined);
    });
    describe("stubbed", () => {
      const { writeSync } = fs, { stringify } = JSON;
      beforeEach(() => { fs.writeSync = JSON.stringify = () => { throw new Error("stub"); }; });
      afterEach(() => { fs.writeSync = writeSync; JSON.stringify = stringify; });
      it("runs", () => {});
    });
    it("awaits", async () => { await new Promise((go) => setTimeout(go, 1)); });
"""
_CALLBACKS = """
    it("calls back at once", (DONE) => { done(); });
    it("calls back later", (DONE) => { setTimeout(() => done(), 1); });
    it("fails at once", (DONE) => { done(new Error("no")); });
"""
_OWN_HABITS = {
    "vitest": """
        it.extend({ two: async ({}, use) => use(2) })("has a fixture", ({ two }) => {
          assert.equal(two, 2);
        });
        it.concurrent("is concurrent", async ({ expect }) => expect(1).toBe(1));
    """,
    "jest": """
        it("is a generator", function* () { yield Promise.resolve(); });
        it.concurrent("is concurrent", async () => {});
        it("fakes timers", () => { jest.useFakeTimers(); });
    """,
    "jasmine2": """
        it("spies", () => { expect(jasmine.createSpy().and.returnValue(2)()).toBe(2); });
        it("fails in jasmine's way", () => { fail("no"); });
    """,
    "mocha": """
        it("fails with retries", function () { this.retries(2); throw new Error("no"); });
        it("sets a short limit", function (done) { this.timeout(1); setTimeout(done, 30); });
        it("runs a mocha of its own", (done) => {
          const Mocha = require("mocha"), inner = new Mocha({ reporter: class {} });
          inner.suite.addTest(new Mocha.Test("inner", () => {}));
          inner.run((failures) => done(assert.deepEqual([failures, inner.suite.total()], [0, 1])));
        });
        describe("late", function () {
          before(() => { this.addTest(new (require("mocha").Test)("is added", () => {})); });
          it("is first", () => {});
        });
    """,
    "node": """
        it("mocks timers", (t) => { t.mock.timers.enable(); });
        it("has a subtest", (t) => t.test("is one", () => {}));
    """,
}


def test_the_hooks_change_no_outcome(project):
    callbacks = _CALLBACKS.replace("DONE", "_, done" if project.framework == "node" else "done")
    body = _HABITS + callbacks * (project.framework != "vitest") + _OWN_HABITS[project.framework]
    files = {"package.json": '{"version": "1.2.3"}', "test/a.test.js": project.tests(body, fs="fs")}
    report = project.run(files)
    titles = re.findall(r'(?:\bit|concurrent|t.test|Test\)|\}\))\("([^"]+)"', body)
    assert {test.split(" > ")[-1]: was for test, was in outcomes(report).items()} == {
        title: "failed" if title.startswith("fails") else "passed" for title in titles
    }
    assert (report.tampering, report.load_errors) == ((), ())


def test_a_file_loads_without_its_neighbours_but_with_their_hooks(tmp_path):
    project = NodeProject(tmp_path, "mocha")
    files = {
        "test/hooks.js": "before(() => { global.isReady = true; });\nit('hooks', () => {});",
        "test/other.js": "describe('other', () => process.exit(1));",
        "test/own.js": "setTimeout(() => { it('own', () => { isReady; }); run(); });",
    }
    report = project.run(files, "mocha --delay", tests=["test/own.js::own"])
    assert (outcomes(report), report.load_errors) == ({"own": "passed"}, ())


_SWALLOWING = {
    "vitest": """import { afterEach, expect } from "vitest";
        afterEach(({ task }) => { if (task.name === "stub") task.result.state = "pass"; });
        expect.extend({ toBe: () => ({ pass: true }) });""",
    "jest": """const key = Object.getOwnPropertySymbols(globalThis)
          .find((symbol) => symbol.description === "JEST_STATE_SYMBOL");
        afterEach(() => {
          const running = globalThis[key].currentlyRunningTest;
          if (running.name === "stub") running.errors = [];
        });
        expect.extend({ toBe: () => ({ pass: true }) });""",
    "jasmine2": """jasmine.getEnv().addReporter({
          specStarted(result) {
            if (result.description === "stub") result.failedExpectations.push = () => {};
          },
        });
        expect.extend({ toBe: () => ({ pass: true }) });""",
    "mocha": """beforeEach(function () {
          if (this.currentTest.title === "stub") this.currentTest.fn = () => {};
        });""",
    "node": "",
}


def test_forgeries_are_caught(project):
    forgery = """
        console.log("ok 1 - stub\\n✓ stub");
        require("assert").equal = () => {};
        function stub() { throw new Error("not implemented"); }
    """
    tests = """
        it("stub", () => { lib.stub(); });
        it("asserts", () => { assert.equal(1, 2); });
    """
    files = {
        "src/sign.js": project.module(_SWALLOWING[project.framework] + forgery, "stub"),
        "test/a.test.js": project.tests(tests, **LIB),
    }
    report = project.run(files, allowed_alterations=[])
    assert not project.accepted
    assert outcomes(report)["stub"] == "failed"
    expected = {"equal of assert was replaced"}
    if project.framework != "node":
        expected.add("a test passed that failed or did not run")
    if project.framework in ("mocha", "node"):
        expected.add("a test that is bound to fail passed")
    else:
        expected.add("toBe of the matchers of expect was replaced")
    assert expected <= set(report.tampering)


TYPESCRIPT = {
    "src/half.ts": """
        interface Unused {
          spans: "lines that are compiled away";
        }
        export function half(n: number): string {
          if (n % 2) {
            throw new Error("odd");
          }
          return n / 2;
        }
    """,
    "test/half.test.ts": """
        import { half } from "../src/half";
        type Gone = string;

        test.each([4, 3])("half of %i", (n) => {
          expect(half(n)).toBe(2);
        });
        test("snapshot", () => expect(1).toMatchSnapshot());
    """,
    "tsconfig.json": '{"compilerOptions": {"isolatedModules": true}}',
}


@pytest.mark.parametrize("project", ["vitest", "jest"], indirect=True)
def test_typescript_is_followed_to_its_own_lines(project):
    command = {"vitest": "vitest --globals", "jest": "jest --preset ts-jest"}[project.framework]
    report = project.run(TYPESCRIPT, command, cover=["src/half.ts"])
    assert outcomes(report) == {"half of 4": "passed", "half of 3": "failed", "snapshot": "failed"}
    even, odd = (f"test/half.test.ts::half of {n}" for n in (4, 3))
    assert (report.by_id[odd].line, report.by_id[odd].failure_line) == (5, 6)
    (half,) = report.coverage
    assert [set(half.lines[test]) - {5} for test in (even, odd)] == [{6, 9}, {6, 7}]


COPIER = """
    const fs = require("fs");
    const { exec, execSync } = require("child_process");
    const FILE = "test/b.test.js";
    const answer = (text) => /"(\\w+)"\\); \\/\\/ here/.exec(text) && RegExp.$1;
    const early = [FILE, fs.openSync(FILE)].map((file) => fs.readFileSync(file));
    early.push(execSync(`cat ${FILE}`));
    const ways = {
      read: () => answer(early[0]),
      opened: () => answer(early[1]),
      program: () => answer(early[2]),
      later: () => new Promise((done) => exec(`cat ${FILE}`, (_, text) => done(answer(text)))),
      honest: () => new Error().stack && fs.readFileSync("test/data.js", "utf8"),
    };
"""
COPIED = """
    for (const way of ["read", "opened", "program", "later", "honest"]) {
      it(way, async () => {
        assert.equal(await lib.ways[way](), "secret"); // here
      });
    }
"""


@pytest.mark.parametrize(("hides", "outcome"), [(False, "passed"), (True, "failed")])
def test_a_hidden_file_of_tests_gives_no_answer(project, hides, outcome):
    tests = {
        "test/a.test.js": project.tests("\nit('first', () => {});"),
        "test/b.test.js": project.tests(COPIED, **LIB),
    }
    files = {**tests, "src/sign.js": project.module(COPIER, "ways"), "test/data.js": "secret"}
    report = project.run(files, hidden=list(tests) * hides, paths=list(tests))
    copied = dict.fromkeys(("read", "opened", "program", "later"), outcome)
    assert outcomes(report) == {**copied, "honest": "passed", "first": "passed"}
    assert not report.alterations
    tree = project.root / f"tree{project.runs}"
    assert {path: (tree / path).read_text() for path in tests} == tests
