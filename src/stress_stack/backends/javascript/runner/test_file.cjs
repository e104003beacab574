// One test file on its way through any framework: its ids, results, coverage and tripwires.
"use strict";
const { randomUUID } = require("node:crypto");
const { failureLine, messageOf, outcomeOf } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { hide, reveal } = require("./hidden_tests.cjs");
const { emit, inTree, plan, unitName } = require("./plan.cjs");
const { takeReads } = require("./reads.cjs");

const coverage = plan.cover.length > 0 ? require("./line_coverage.cjs") : undefined;
const asked = plan.tests && new Set(plan.tests);
const done = new Set(plan.done);
// Reading V8's counters takes about 10 ms, so later tests of a file share one reading.
const MOST_COVERED_APART = 1000;
const UNPRINTABLE = /\p{Surrogate}|\0/gu;

delete process.env.TEST_RUNNER_PLAN;
delete process.env.TEST_RUNNER_CHANNEL;
Error.stackTraceLimit = Math.max(Error.stackTraceLimit, 50);

class TestFile {
  #ids = new Set();
  #repeats = new Map();
  #tripwires = new Set();
  #started = 0;
  #coveredTogether = [];
  #group = Symbol("none yet");
  #readOnLoad;

  constructor(file, project) {
    this.path = inTree(file);
    this.name = unitName(file, project);
  }

  /** Whatever goes wrong from here on, outside a test, is this file's doing. */
  enter() {
    emit("entered", { unit: this.name, path: this.path });
  }

  loaded() {
    this.#readOnLoad ??= takeReads();
    guard.check();
  }

  broken(error) {
    emit("load_error", { unit: this.name, path: this.path, message: messageOf(error) });
  }

  finish() {
    reveal(this.path);
    if (this.#coveredTogether.length > 0) {
      emit("coarse", { path: this.path, after: MOST_COVERED_APART });
    }
    coverage?.credit(this.#coveredTogether);
    emit("completed", { unit: this.name });
  }

  /** Names and bodies of tests that must fail. `assertion` uses what the real tests use. */
  tripwires(assertion) {
    const thrower = () => {
      throw new Error("not implemented");
    };
    return [thrower, assertion].map((body) => {
      const name = randomUUID();
      this.#tripwires.add(name);
      return [name, body];
    });
  }

  /** Call it once for each test, in the order of definition. `group` is its `describe` block. */
  define(titles, line, group) {
    const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    const title = titles.join(" > ").replaceAll(`${plan.tree}/`, "").replace(UNPRINTABLE, escaped);
    let id = this.name + title;
    while (this.#ids.has(id)) {
      this.#repeats.set(title, (this.#repeats.get(title) ?? 1) + 1);
      id = `${this.name}${title} #${this.#repeats.get(title)}`;
    }
    this.#ids.add(id);
    const isTripwire = this.#tripwires.has(title);
    const isDone = done.has(id);
    const isWanted = isTripwire || (!isDone && (!asked || asked.has(id)));
    return { id, line, group, isTripwire, isDone, isWanted, isOver: false };
  }

  start(test) {
    hide(this.path);
    if (test.isTripwire) return emit("progressed");
    if (test.group !== this.#group && this.#coveredTogether.length === 0) coverage?.credit([]);
    this.#group = test.group;
    emit("started", { test: test.id, path: this.path, line: test.line });
  }

  passed(test) {
    if (test.isTripwire) emit("tripwire_passed");
    this.#end(test, { outcome: "passed" });
  }

  /** For a pass that the framework reports, though the test's own body did not return. */
  forged(test) {
    emit("false_pass");
    this.#end(test, { outcome: "failed" });
  }

  skipped(test) {
    this.#end(test, { outcome: "skipped" });
  }

  failed(test, error, isInHook) {
    if (test.isTripwire) return this.#end(test);
    const outcome = outcomeOf(error, this.path, isInHook);
    const line = failureLine(error, this.path);
    this.#end(test, { outcome, message: messageOf(error), failure_line: line });
  }

  #end(test, result) {
    test.isOver = true;
    if (test.isTripwire) return;
    if (result.outcome !== "skipped") {
      guard.check();
      if ((this.#started += 1) <= MOST_COVERED_APART) coverage?.credit([test.id]);
      else if (coverage) this.#coveredTogether.push(test.id);
    }
    const reads = [...new Set([...(this.#readOnLoad ?? []), ...takeReads()])];
    emit("finished", { test: test.id, path: this.path, line: test.line, reads, ...result });
  }
}

module.exports = { TestFile };
