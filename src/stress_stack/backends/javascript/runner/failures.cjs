// From what a test threw to its outcome, a short message and a line.
"use strict";
const { inspect, stripVTControlCharacters } = require("node:util");
const { inTree } = require("./plan.cjs");

const FRAME = /^\s+at (?:.*? \()?(?:async )?((?:file:\/\/)?\/.*?):(\d+):\d+\)?$/;
const NOT_LOADED =
  /^(Cannot find (module|package) |Failed to (load url|resolve import) |Transform failed)|does not provide an export named/;
const NOT_EXPORTED = /^\(0 ?, ?[\w$.]+\) is not a (function|constructor)/;
const OUT_OF_TIME =
  /^((Test|Hook|test) timed out (in|after)|Timeout of|(thrown: ")?Exceeded timeout of) \d+ ?ms/;
const IMPORTED_NAME = /\(0 ?, ?[\w$]+\.([\w$]+)\)|__vi(?:te_ssr)?_import_\d+__\.()/g;
const WIDTH = 300;

function frames(error) {
  const found = String(error?.stack)
    .split("\n")
    .map((line) => FRAME.exec(line));
  return found
    .filter(Boolean)
    .map(([, file, line]) => ({ path: inTree(file), line: Number(line) }));
}

/** Of the outermost call in `path`: the test's own line, and not that of a function it calls. */
function failureLine(error, path) {
  const stack = frames(error);
  let index = stack.findIndex((frame) => frame.path === path);
  while (stack[index + 1]?.path === path && index >= 0) index += 1;
  return stack[index]?.line ?? 0;
}

function definitionLine(error, path) {
  return frames(error).find((frame) => frame.path === path)?.line ?? 0;
}

function shown(value) {
  const text = inspect(value, { depth: 6, breakLength: Infinity, compact: true, sorted: true });
  return text.replaceAll("[Object: null prototype] ", "").slice(0, WIDTH);
}

function textOf(error) {
  return stripVTControlCharacters(
    typeof error?.message === "string" ? error.message : String(error),
  );
}

function messageOf(error) {
  const text = textOf(error).replace(IMPORTED_NAME, "$1");
  const lines = text.split("\n").filter((line) => line.trim());
  const name = /^\w*Error$/.test(error?.name) && !error.matcherResult ? `${error.name}: ` : "";
  const { actual, expected } = error?.matcherResult ?? error ?? {};
  // A diff is too long to quote, and chai cuts a long value short.
  const isObscure =
    /…|\[Object\]|Array\(\d+\)|Object \(|\.\.\./.test(lines[0]) || /^[-+] /m.test(text);
  if (isObscure && expected !== undefined) {
    return `${name}${lines[0]}\nExpected: ${shown(expected)}\nReceived: ${shown(actual)}`;
  }
  return (
    name +
    lines
      .filter((line) => !/^\s+at /.test(line))
      .slice(0, 8)
      .join("\n")
  );
}

function outcomeOf(error, path, isInHook) {
  const text = textOf(error);
  if (NOT_LOADED.test(text)) return "unbuilt";
  if (NOT_EXPORTED.test(text) && frames(error)[0]?.path === path) return "unbuilt";
  if (OUT_OF_TIME.test(text)) return "timed_out";
  return isInHook ? "errored" : "failed";
}

module.exports = { definitionLine, failureLine, messageOf, outcomeOf };
