// Loaded by mocha before the project: takes over its list of files, and follows its runner.
"use strict";
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { resolve } = require("node:path");
const { definitionLine } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { emit, raisedTimeout, plan, schedule, unitName } = require("./plan.cjs");
const { TestFile } = require("./test_file.cjs");

const exported = createRequire(plan.program)("..");
const Mocha = exported.default ?? exported;
const GLOBALS = ["it", "test", "specify", "describe", "context", "suite"];
const DEFINES_TESTS = /(?<![.\w])(describe|it|test|suite|context)(\.\w+)?\s*\(/;
const SETS_UP_OTHERS =
  /^(before|after)(Each)?\s*\(|^(suiteSetup|setup|teardown)\s*\(|^global(This)?\.\w+\s*=|chai\S*\.(use|should)\(|^(require\(|import )['"]/m;
const units = new Map();
const origins = new Map();
const runs = new Map();
let loading;
let rootSuite;
let hasBegun = false;

function optional(name) {
  try {
    return require(name);
  } catch {
    return undefined;
  }
}

const chai = optional("chai");
if (chai) guard.watchChai(chai);
for (const name of ["should/as-function", "expect.js"]) {
  guard.watch(name, optional(name)?.Assertion?.prototype);
}
guard.watchRealm(globalThis, []);

function replace(owner, name, wrap) {
  if (owner[name]) owner[name] = wrap(owner[name]);
}

function rootOf(suite) {
  return suite.parent ? rootOf(suite.parent) : suite;
}

/** With `--delay`, tests are defined after their files have loaded. */
function unitOnStack() {
  const error = new Error();
  return [...units.values()].find((unit) => definitionLine(error, unit.path));
}

replace(
  Mocha.Suite.prototype,
  "addTest",
  (addTest) =>
    function (entry) {
      if (rootOf(this) !== rootSuite) return addTest.call(this, entry);
      const unit = loading ?? unitOnStack() ?? units.get(this.file);
      if (unit) origins.set(entry, { unit, line: definitionLine(new Error(), unit.path) });
      const suite = addTest.call(this, entry);
      // A `before` hook may add tests.
      if (hasBegun && !adopt(entry, this)) this.tests.pop();
      return suite;
    },
);

/** A file that is not asked for is still loaded if it may hold the others' hooks or globals. */
function isShared(file) {
  if (plan.broken.includes(unitName(file))) return false;
  const text = readFileSync(file, "latin1");
  return !DEFINES_TESTS.test(text) || SETS_UP_OTHERS.test(text);
}

function choose(mocha) {
  if (rootSuite) return;
  rootSuite = mocha.suite;
  const files = [...new Set([...mocha.files, ...plan.named].map((file) => resolve(file)))];
  const chosen = new Set(schedule(files, (file) => [file]));
  mocha.files = files.filter((file) => chosen.has(file) || isShared(file));
  for (const file of mocha.files) {
    units.set(file, Object.assign(new TestFile(file), { isChosen: chosen.has(file) }));
  }
  mocha.suite.on("pre-require", (context, file) => {
    loading = units.get(file);
    loading?.enter();
    guard.watch(
      "the globals of mocha",
      context,
      GLOBALS.filter((name) => name in context),
    );
  });
  mocha.suite.on("post-require", () => {
    loading?.loaded();
    loading = undefined;
    emit("left");
  });
}

function giveUp(error) {
  if (!loading) throw error;
  loading.broken(error);
  process.exit(1);
}

replace(
  Mocha.prototype,
  "loadFilesAsync",
  (load) =>
    function (...rest) {
      choose(this);
      return load.apply(this, rest).catch(giveUp);
    },
);

replace(
  Mocha.prototype,
  "loadFiles",
  (load) =>
    function (...rest) {
      choose(this);
      try {
        return load.apply(this, rest);
      } catch (error) {
        return giveUp(error);
      }
    },
);

/** Notes whether a body ends well. One that takes a callback may call it before it returns. */
function watchedBody(run, body) {
  return new Proxy(body, {
    apply(_, context, [done, ...rest]) {
      const takesCallback = typeof done === "function";
      const finish = (error, ...more) => {
        run.hasReturned ||= !error;
        return done(error, ...more);
      };
      const result = Reflect.apply(body, context, takesCallback ? [finish, ...rest] : []);
      if (takesCallback) return result;
      run.hasReturned = true;
      if (result instanceof Promise) result.catch(() => (run.hasReturned = false));
      return result;
    },
  });
}

/** `this.timeout(n)` and `this.retries(n)` may also be called while it runs. */
function settle(runnable) {
  const { timeout, retries } = runnable;
  const raised = (value) => (typeof value === "number" ? raisedTimeout(value) : value);
  runnable.timeout = (...values) => timeout.apply(runnable, values.map(raised));
  runnable.retries = (...values) => retries.apply(runnable, values.length > 0 ? [0] : []);
  runnable.timeout(runnable.timeout());
  runnable.retries(0);
}

function titlesOf(suite) {
  return suite.parent ? [...titlesOf(suite.parent), suite.title] : [];
}

/** Says whether the test is wanted. */
function adopt(entry, suite) {
  const { unit, line } = origins.get(entry) ?? {};
  const test = unit?.define([...titlesOf(suite), entry.title], line, suite);
  if (!test?.isWanted || !unit.isChosen) return false;
  const run = { unit, test, hasReturned: false };
  runs.set(entry, run);
  settle(entry);
  entry.fn &&= watchedBody(run, entry.fn);
  return true;
}

function prepare(suite) {
  [suite._beforeAll, suite._beforeEach, suite._afterEach, suite._afterAll].flat().forEach(settle);
  suite.bail(false);
  suite.tests = suite.tests.filter((entry) => adopt(entry, suite));
  suite.suites.forEach(prepare);
}

function addTripwires(root) {
  const unit = [...units.values()].find(({ isChosen }) => isChosen);
  const assertion = () => (chai ? chai.expect(1).to.equal(2) : require("node:assert").equal(1, 2));
  for (const [name, body] of unit?.tripwires(assertion) ?? []) {
    const entry = new Mocha.Test(name, body);
    root.addTest(entry);
    origins.set(entry, { unit, line: 0 });
  }
}

function failHook(hook, error) {
  hook.parent.eachTest((entry) => {
    const run = runs.get(entry);
    if (run && !run.test.isOver) run.unit.failed(run.test, error, true);
  });
}

function follow(runner) {
  const on = (event, act) =>
    runner.on(event, (entry, error) => runs.has(entry) && act(runs.get(entry), error));
  runner.on("suite", (suite) => (suite.file ? units.get(resolve(suite.file))?.enter() : undefined));
  on("test", ({ unit, test }) => unit.start(test));
  on("pass", ({ unit, test, hasReturned }) =>
    hasReturned ? unit.passed(test) : unit.forged(test),
  );
  on("pending", ({ unit, test }) => unit.skipped(test));
  on("fail", ({ unit, test }, error) => unit.failed(test, error, false));
  runner.on("fail", (entry, error) => entry.type === "hook" && failHook(entry, error));
  runner.on("end", () => {
    // An error that nothing catches makes mocha give up; the supervisor then starts it again.
    const left = [...runs.values()].filter(({ test }) => !test.isOver && !test.isTripwire);
    const unfinished = new Set(runner._abort ? left.map(({ unit }) => unit) : []);
    for (const unit of units.values()) if (unit.isChosen && !unfinished.has(unit)) unit.finish();
    emit("left");
  });
}

replace(
  Mocha.Runner.prototype,
  "run",
  (run) =>
    function (...rest) {
      // A test may start a mocha of its own.
      if (units.size > 0 && this.suite === rootSuite) {
        this.once("start", () => {
          addTripwires(this.suite);
          prepare(this.suite);
          hasBegun = true;
        });
        follow(this);
      }
      return run.apply(this, rest);
    },
);

for (const name of ["Runner", "Runnable", "Test", "Suite"]) {
  guard.watch(`mocha's ${name}`, Mocha[name].prototype);
}
