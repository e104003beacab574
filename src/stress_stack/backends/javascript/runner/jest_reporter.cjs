// Only a reporter learns why jest could not load a file.
"use strict";
const { failed } = require("./jest_file.cjs");
const { emit } = require("./plan.cjs");

module.exports = class Reporter {
  onTestResult(_, { testExecError, failureMessage }) {
    if (testExecError) failed(testExecError.message ? testExecError : failureMessage);
  }

  onRunComplete() {
    emit("planned", { units: [] });
  }

  getLastError() {}
};
