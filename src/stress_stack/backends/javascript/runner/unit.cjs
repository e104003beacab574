// One test file on its way through any runner: its ids, results, coverage and tripwires.
"use strict";
const { randomUUID } = require("node:crypto");
const { failureLine, messageOf, outcomeOf } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { emit, inTree, plan, unitName } = require("./plan.cjs");
const { takeReads } = require("./reads.cjs");

const meter = plan.cover.length > 0 ? require("./meter.cjs") : undefined;
const asked = plan.tests && new Set(plan.tests);
const done = new Set(plan.done);
// Reading V8's counters takes about 10 ms, so later tests of a file share one reading.
const MOST_METERED = 1000;
const UNPRINTABLE = /\p{Surrogate}|\0/gu;

delete process.env.KIT_PLAN;
delete process.env.KIT_CHANNEL;
Error.stackTraceLimit = Math.max(Error.stackTraceLimit, 50);

class Unit {
  #ids = new Set();
  #repeats = new Map();
  #tripwires = new Set();
  #started = 0;
  #unmetered = [];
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
    emit("broken", { unit: this.name, path: this.path, message: messageOf(error) });
  }

  finish() {
    if (this.#unmetered.length > 0) emit("coarse", { path: this.path, after: MOST_METERED });
    meter?.credit(this.#unmetered);
    emit("finished", { unit: this.name });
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
    if (test.isTripwire) return emit("tick");
    if (test.group !== this.#group && this.#unmetered.length === 0) meter?.credit([]);
    this.#group = test.group;
    emit("started", { test: test.id, path: this.path, line: test.line });
  }

  passed(test) {
    if (test.isTripwire) emit("forged", { reason: "a test that is bound to fail passed" });
    this.#end(test, { outcome: "passed" });
  }

  /** For a pass that the runner reports, though the test's own body did not return. */
  forged(test) {
    emit("forged", { reason: "a test passed that failed or did not run" });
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
      if ((this.#started += 1) <= MOST_METERED) meter?.credit([test.id]);
      else if (meter) this.#unmetered.push(test.id);
    }
    const reads = [...new Set([...(this.#readOnLoad ?? []), ...takeReads()])];
    emit("result", { test: test.id, path: this.path, line: test.line, reads, ...result });
  }
}

module.exports = { Unit };
