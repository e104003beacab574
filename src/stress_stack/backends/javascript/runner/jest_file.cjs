// jest's `testRunner`: it hands each file to the project's own, and follows that from outside the
// tests' realm.
"use strict";
const guard = require("./guard.cjs");
const { followCircus } = require("./jest_circus.cjs");
const { followJasmine } = require("./jest_jasmine.cjs");
const { TestFile } = require("./test_file.cjs");

const GLOBALS = ["expect", "test", "it", "describe"];
const testRunners = new Map();
let current;

class JestFile {
  hasStarted = false;

  constructor(unit) {
    this.unit = unit;
  }

  /** Call it once jest has made its globals, and before the project is loaded. */
  watch(realm, { expect, test }) {
    guard.watchRealm(realm, GLOBALS);
    guard.watchExpect(realm, expect);
    const assertion = () => void (realm.expect ?? expect)(1).toEqual(2);
    for (const [name, body] of this.unit.tripwires(assertion)) test(name, body);
  }

  start() {
    this.hasStarted = true;
    this.unit.loaded();
  }
}

function runFile(globalConfig, config, environment, runtime, ...rest) {
  const path = testRunners.get(config);
  const follow = path.includes("jest-jasmine2") ? followJasmine : followCircus;
  follow(current, environment, runtime);
  const theirs = require(path);
  return (theirs.default ?? theirs)(globalConfig, config, environment, runtime, ...rest);
}

function begin(file, project) {
  current = new JestFile(new TestFile(file, project));
  current.unit.enter();
  return current.unit;
}

function failed(error) {
  if (!current.hasStarted) current.unit.broken(error);
}

module.exports = Object.assign(runFile, { begin, failed, testRunners });
