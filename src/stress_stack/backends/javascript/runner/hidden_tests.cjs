// Blanks files of tests, as hidden_tests.py does. The framework needs each one until it is loaded,
// so only this process knows when.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { plan } = require("./plan.cjs");

const hidden = new Set(plan.hidden);
const texts = new Map();
const blank = (text) => text.replace(/[^\n]/g, " ").replace(" ", "=");

/** A test may have removed the file. The supervisor reports that. */
function exchange(path, change) {
  const file = `${plan.tree}/${path}`;
  try {
    writeFileSync(file, change(readFileSync(file, "latin1")), "latin1");
  } catch (error) {
    if (!error.code) throw error;
  }
}

function hide(path) {
  if (!hidden.has(path) || texts.has(path)) return;
  exchange(path, (text) => blank(texts.set(path, text).get(path)));
}

function reveal(path) {
  const text = texts.get(path);
  if (texts.delete(path)) exchange(path, (now) => (now === blank(text) ? text : now));
}

/** For a call that blocks while files are still loading. Once tests run, their file is blank. */
function whileHidden(call) {
  const paths = texts.size > 0 ? [] : [...hidden];
  paths.forEach(hide);
  try {
    return call();
  } finally {
    paths.forEach(reveal);
  }
}

module.exports = { hidden, hide, reveal, whileHidden };
