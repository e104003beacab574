// The sources that the tree's own code reads as text. Loading one as a module does not count.
// The project's code also gets nothing from a hidden file of tests that is not blank yet.
"use strict";
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { devNull } = require("node:os");
const { hidden, whileHidden } = require("./hidden_tests.cjs");
const { inTree, plan } = require("./plan.cjs");

const sources = new Set(plan.sources);
const seen = new Set();

/** The line of the stack for the caller, if that is in the tree. */
function callerInTree(reader) {
  const holder = {};
  Error.captureStackTrace(holder, reader);
  const caller = String(holder.stack).split("\n")[1] ?? "";
  return caller.includes(`${plan.tree}/`) && !caller.includes("/node_modules/") ? caller : "";
}

function isCalledFromProject(reader) {
  const caller = callerInTree(reader);
  return caller && ![...hidden].some((path) => caller.includes(`${plan.tree}/${path}:`));
}

function follow(owner, name, counted) {
  const original = owner[name];
  owner[name] = Object.assign(function reader(file, ...rest) {
    if (typeof file === "string" || file?.protocol === "file:") {
      const path = inTree(String(file));
      if (counted.has(path) && callerInTree(reader)) seen.add(path);
      if (hidden.has(path) && isCalledFromProject(reader)) file = devNull;
    }
    return original.call(this, file, ...rest);
  }, original);
}

function followProgram(name) {
  const original = childProcess[name];
  childProcess[name] = function starter(...rest) {
    const start = () => original.apply(this, rest);
    return isCalledFromProject(starter) ? whileHidden(start) : start();
  };
}

if (sources.size > 0 || hidden.size > 0) {
  for (const name of ["readFileSync", "readFile", "createReadStream"]) follow(fs, name, sources);
  follow(fs.promises, "readFile", sources);
}
if (hidden.size > 0) {
  for (const name of ["openSync", "open"]) follow(fs, name, new Set());
  follow(fs.promises, "open", new Set());
  ["execSync", "execFileSync", "spawnSync"].forEach(followProgram);
}
syncBuiltinESMExports();

function takeReads() {
  const paths = [...seen];
  seen.clear();
  return paths;
}

module.exports = { takeReads };
