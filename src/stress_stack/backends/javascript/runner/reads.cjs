// The sources that the tree's own code reads as text. Loading one as a module does not count.
"use strict";
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { inTree, plan } = require("./plan.cjs");

const sources = new Set(plan.sources);
const seen = new Set();

function isCalledFromTree(reader) {
  const holder = {};
  Error.captureStackTrace(holder, reader);
  const caller = String(holder.stack).split("\n")[1] ?? "";
  return caller.includes(`${plan.tree}/`) && !caller.includes("/node_modules/");
}

function follow(owner, name) {
  const original = owner[name];
  owner[name] = Object.assign(function reader(file, ...rest) {
    if (typeof file === "string" || file?.protocol === "file:") {
      const path = inTree(String(file));
      if (sources.has(path) && isCalledFromTree(reader)) seen.add(path);
    }
    return original.call(this, file, ...rest);
  }, original);
}

if (sources.size > 0) {
  for (const name of ["readFileSync", "readFile", "createReadStream"]) follow(fs, name);
  follow(fs.promises, "readFile");
  syncBuiltinESMExports();
}

function takeReads() {
  const paths = [...seen];
  seen.clear();
  return paths;
}

module.exports = { takeReads };
