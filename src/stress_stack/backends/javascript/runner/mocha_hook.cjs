// Loaded by mocha before the project: takes over its list of files, and follows its runner.
"use strict";
const { createRequire } = require("node:module");
const { resolve } = require("node:path");
const { definitionLine } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { emit, raisedTimeout, plan, schedule, unitName } = require("./plan.cjs");
const { TestFile } = require("./test_file.cjs");

const exported = createRequire(plan.program)("..");
const Mocha = exported.default ?? exported;
const GLOBALS = ["it", "test", "specify", "describe", "context", "suite"];
const TEST_NAME = /[._-](test|spec)\.\w+$/;
const units = new Map();
const origins = new Map();
const runs = new Map();
let loading;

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

replace(
  Mocha.Suite.prototype,
  "addTest",
  (addTest) =>
    function (entry) {
      if (loading)
        origins.set(entry, { unit: loading, line: definitionLine(new Error(), loading.path) });
      return addTest.call(this, entry);
    },
);

/** A file that is not asked for is still loaded if it may hold the others' hooks or globals. */
function choose(mocha) {
  const files = [...new Set([...mocha.files, ...plan.named].map((file) => resolve(file)))];
  const chosen = new Set(schedule(files, (file) => [file]));
  const isShared = (file) => !TEST_NAME.test(file) && !plan.broken.includes(unitName(file));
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

/** Drops the tests that are not wanted, and notes whether each other one's body throws. */
function prepare(suite, titles) {
  const hooks = [suite._beforeAll, suite._beforeEach, suite._afterEach, suite._afterAll].flat();
  for (const each of [...hooks, ...suite.tests]) each.timeout(raisedTimeout(each.timeout()));
  suite.bail(false);
  suite.tests = suite.tests.filter((entry) => {
    const { unit, line } = origins.get(entry) ?? {};
    const test = unit?.define([...titles, entry.title], line, suite);
    if (!test?.isWanted || !unit.isChosen) return false;
    const run = { unit, test, hasReturned: false };
    runs.set(entry, run);
    entry.retries(0);
    entry.fn &&= new Proxy(entry.fn, {
      apply(body, context, values) {
        const result = Reflect.apply(body, context, values);
        run.hasReturned = true;
        if (result instanceof Promise) result.catch(() => (run.hasReturned = false));
        return result;
      },
    });
    return true;
  });
  for (const child of suite.suites) prepare(child, [...titles, child.title]);
}

function addTripwires(root) {
  const unit = [...units.values()].find(({ isChosen }) => isChosen);
  const assertion = () => (chai ? chai.expect(1).to.equal(2) : require("node:assert").equal(1, 2));
  for (const [name, body] of unit?.tripwires(assertion) ?? []) {
    const entry = new Mocha.Test(name, body);
    origins.set(entry, { unit, line: 0 });
    root.addTest(entry);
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
      if (units.size > 0 && runs.size === 0) {
        addTripwires(this.suite);
        prepare(this.suite, []);
        follow(this);
      }
      return run.apply(this, rest);
    },
);

for (const name of ["Runner", "Runnable", "Test", "Suite"]) {
  guard.watch(`mocha's ${name}`, Mocha[name].prototype);
}
