// In vitest's worker: its own runner, which also tells the supervisor of each step.
import { createRequire } from "node:module";
import * as vitest from "vitest";

const require = createRequire(import.meta.url);
const guard = require("./guard.cjs");
const { plan } = require("./plan.cjs");
const { TestFile } = require("./test_file.cjs");

// vitest 4.1 moved both to the main entry point. The names are hidden from vite's import analysis.
const part = (name) => import(/* @vite-ignore */ `vitest/${name}`);
const Base = vitest.TestRunner ?? (await part("runners")).VitestTestRunner;
const getFn = Base.getTestFn ?? (await part("suite")).getFn;
const GLOBALS = ["expect", "assert", "test", "it", "describe", "suite"];

function* testsOf(suite, titles = []) {
  for (const task of suite.tasks) {
    task.concurrent = false;
    if (task.type === "suite") yield* testsOf(task, [...titles, task.name]);
    else yield [task, [...titles, task.name]];
  }
}

function hookError(task) {
  return (
    task && (task.result?.errors?.[0] ?? hookError(task.suite ?? (task.file !== task && task.file)))
  );
}

export default class Runner extends Base {
  #units = new Map();
  #tests = new Map();
  #isWatching = false;
  #loadErrors = new Map();

  #enter(file) {
    if (!this.#isWatching) {
      this.#isWatching = true;
      // vitest 5 leaves source maps out of the scripts unless it thinks that a debugger is there.
      const { inspector } = this.workerState.config;
      if (inspector && plan.cover.length > 0) inspector.openInMainProcess = true;
      guard.watchRealm(globalThis, GLOBALS);
      guard.watchChai(vitest.chai);
      guard.watchExpect(globalThis, vitest.expect);
    }
    if (!this.#units.has(file)) {
      if (this.config.env?.TEST_RUNNER_RESET_MODULES) vitest.vi.resetModules();
      this.#units.set(file, new TestFile(file, this.config.name));
      this.#units.get(file).enter();
    }
    return this.#units.get(file);
  }

  async importFile(file, source) {
    const unit = this.#enter(this.workerState.filepath);
    try {
      const loaded = await super.importFile(file, source);
      if (source === "collect") {
        const assertion = () => (globalThis.expect ?? vitest.expect)(1).toEqual(2);
        for (const [name, body] of unit.tripwires(assertion)) vitest.test(name, body);
      }
      return loaded;
    } catch (error) {
      this.#loadErrors.set(unit, error);
      throw error;
    }
  }

  async onBeforeRunSuite(suite) {
    if ("filepath" in suite) this.#collected(suite);
    await super.onBeforeRunSuite(suite);
  }

  #collected(file) {
    const unit = this.#enter(file.filepath);
    if (file.result?.state === "fail") {
      return unit.broken(this.#loadErrors.get(unit) ?? file.result.errors?.[0]);
    }
    unit.loaded();
    for (const [task, titles] of testsOf(file)) {
      const test = unit.define(titles, task.location?.line ?? 0, task.suite);
      task.retry = 0;
      if (test.isWanted) this.#tests.set(task, { unit, test, body: getFn(task) });
      else task.mode = "skip";
    }
  }

  async onBeforeRunTask(task) {
    await super.onBeforeRunTask(task);
    const { unit, test } = this.#tests.get(task) ?? {};
    if (!test) return;
    this.#closeSkipped();
    if (["run", "queued"].includes(task.mode)) unit.start((this.#open = test));
    else unit.skipped(test);
  }

  #open;

  /** A test that skips itself ends without `onAfterRunTask`. */
  #closeSkipped() {
    if (this.#open && !this.#open.isOver)
      this.#enter(this.workerState.filepath).skipped(this.#open);
  }

  async runTask(task) {
    const run = this.#tests.get(task);
    try {
      run.hasBegun = true;
      await run.body();
      run.hasReturned = true;
    } catch (error) {
      // vitest turns the error's values into text, in place.
      const { name, message, stack, actual, expected } = Object(error);
      run.thrown = [stack ? { name, message, stack, actual, expected } : error];
      throw error;
    }
  }

  async onAfterRunTask(task) {
    await super.onAfterRunTask(task);
    const { unit, test, thrown, hasBegun, hasReturned } = this.#tests.get(task) ?? {};
    if (!test || test.isOver) return;
    const { state, errors = [] } = task.result;
    if (task.fails || state === "skip") unit.skipped(test);
    else if (state === "pass" && hasReturned) unit.passed(test);
    else if (state === "pass") unit.forged(test);
    else {
      const isInHook =
        !hasBegun ||
        (hasReturned && !/^Assertion|expected/.test(errors[0]?.name + errors[0]?.message));
      unit.failed(test, thrown ? thrown[0] : errors[0], isInHook);
    }
  }

  async onAfterRunSuite(suite) {
    await super.onAfterRunSuite(suite);
    this.#closeSkipped();
    if (!("filepath" in suite)) return;
    for (const [task, { unit, test }] of this.#tests) {
      if (test.isOver) continue;
      const error = hookError(task);
      if (error) unit.failed(test, error, true);
      else unit.skipped(test);
    }
    this.#tests.clear();
    this.#enter(suite.filepath).finish();
  }
}
