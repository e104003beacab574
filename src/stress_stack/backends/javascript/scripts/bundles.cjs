// Lists the functions of the project that other packages have bundled into their own code. Those
// can't be removed, and a bundler's rewriting hides them from a search for the answer's lines.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { own } = require("./project.json");

// Rolldown, esbuild and webpack say in a comment which file each part of a bundle came from.
const PART = /^(?=\s*(?:\/\/(?:#region)? |\/\*\*\*\/ ")\S*node_modules\/)/m;
const DEFINITION =
  /^[ \t]{0,2}(?:(?:async )?function\*? |class |(?:const|var) (?=[\w$]+ = (?:async |class|function|\(|\w+ =>)))(\w+)/gm;
const LICENCES = /^(licen[cs]e|third[-_]party)/i;
const names = Object.keys(own);
const found = new Set();

function note(code) {
  for (const [, name] of code.matchAll(DEFINITION)) found.add(name);
}

/** Rollup leaves no such comments, but the package then lists what it bundles with its licence. */
function creditsProject(file) {
  const headings = fs.readFileSync(file, "utf8").match(/^## .*/gm) ?? [];
  return headings.some((line) => line.split(/,? /).some((word) => names.includes(word)));
}

function search(file, isCredited) {
  const content = fs.readFileSync(file);
  const marks = names.map((name) => `node_modules/${name}/`).filter((m) => content.includes(m));
  if (marks.length === 0 && !isCredited) return;
  const parts = content.toString().split(PART);
  if (parts.length === 1 && isCredited) note(parts[0]);
  for (const part of parts) {
    const [comment] = part.trimStart().split("\n", 1);
    if (PART.test(comment) && marks.some((mark) => comment.includes(mark))) note(part);
  }
}

function visit(folder, wasCredited) {
  const entries = fs.readdirSync(folder, { withFileTypes: true });
  const place = (entry) => path.join(folder, entry.name);
  const files = entries.filter((entry) => entry.isFile());
  const isCredited =
    wasCredited || files.some((file) => LICENCES.test(file.name) && creditsProject(place(file)));
  for (const file of files) if (/\.[cm]?js$/.test(file.name)) search(place(file), isCredited);
  for (const entry of entries) {
    if (entry.isDirectory()) visit(place(entry), isCredited && entry.name !== "node_modules");
  }
}

if (names.length > 0) visit("/opt/env/packages", false);
const lines = [...found].sort().map((name) => `// irremovable copy: ${name};\n`);
fs.writeFileSync("/opt/env/copies.js", lines.join(""));
