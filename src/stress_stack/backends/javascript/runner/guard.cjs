// Notices when something that tests judge with is no longer what it was before the project loaded.
"use strict";
const assert = require("node:assert");
const { emit } = require("./plan.cjs");

const { getOwnPropertyDescriptor, is } = Object;
const { ownKeys } = Reflect;
const MATCHERS = Symbol.for("$$jest-matchers-object");

const watched = new Map();
const testers = new Map();

/** Properties that are added later are no alteration: that is how plugins add matchers. */
function watch(label, object, keys = object ? ownKeys(object) : []) {
  const properties = keys
    .map((key) => ({ object, key, was: getOwnPropertyDescriptor(object, key) }))
    .filter(({ was }) => was && (was.get || Object(was.value) === was.value));
  watched.set(label, properties);
}

function watchRealm(realm, names) {
  watch(
    "globalThis",
    realm,
    names.filter((name) => name in realm),
  );
  watch("Object", realm.Object, ["is", "keys"]);
  watch("Array", realm.Array, ["isArray"]);
  watch("JSON", realm.JSON, ["stringify"]);
  watch("Promise.prototype", realm.Promise.prototype, ["then", "catch"]);
  watch("RegExp.prototype", realm.RegExp.prototype, ["test"]);
  watch("assert", assert);
  watch("assert.strict", assert.strict);
}

function watchChai(chai) {
  watch("chai", chai, ["assert", "expect", "Assertion"]);
  watch("chai.assert", chai.assert);
  watch("chai.Assertion.prototype", chai.Assertion?.prototype);
  watch("chai.util", chai.util, ["eql", "test", "flag"]);
}

/** The `expect` of jest and vitest. */
function watchExpect(realm, expect) {
  watch("expect", expect);
  watch("the matchers of expect", realm[MATCHERS]?.matchers);
  const count = () => realm[MATCHERS]?.customEqualityTesters?.length ?? 0;
  testers.set("expect", { count, was: count() });
}

function check() {
  for (const [label, properties] of watched) {
    for (const property of properties) {
      const now = getOwnPropertyDescriptor(property.object, property.key);
      if (now && is(now.value, property.was.value) && now.get === property.was.get) continue;
      emit("altered", { what: `${String(property.key)} of ${label} was replaced` });
      property.was = now ?? {};
    }
  }
  for (const tester of testers.values()) {
    while (tester.was < tester.count()) {
      emit("altered", { what: `expect got equality tester ${(tester.was += 1)}` });
    }
  }
}

module.exports = { check, watch, watchChai, watchExpect, watchRealm };
