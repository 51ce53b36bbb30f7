/** The encoding of ids. The Python client is tested with the same names. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { decodeId, encodeId } from "lifeloop-sidecar";

test("ids get the names that Python gives them", () => {
  for (const [text, name] of JSON.parse(readFileSync(new URL("ids.json", import.meta.url)))) {
    assert.equal(encodeId(text), name);
    assert.equal(decodeId(name), text);
  }
  const shortened = encodeId(`${"x".repeat(300)}É`, { maxChars: 40 });
  assert.equal(shortened, "_-xxxxx-ab2d1fe100de8d3ede413574d1a83c2c");
});

test("a shortened or foreign name is not decoded", () => {
  for (const name of [encodeId("x".repeat(300)), "A", "a.b", "_97_", "_9999999_", ""]) {
    assert.throws(() => decodeId(name), RangeError);
  }
});
