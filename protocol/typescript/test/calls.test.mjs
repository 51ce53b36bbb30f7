/** Calls to a real sidecar, which `lifeloop` on the PATH starts. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Client, LifeloopError, Refusal } from "lifeloop-sidecar";
import { connect } from "./support.mjs";

test("a conversation is appended, trimmed and read whole, in pages", async (t) => {
  const client = connect(t);
  const turns = [1, 4 * 2 ** 20, 3].map((size) => randomBytes(size));
  for (const turn of turns) {
    await client.append("talk", "turn.", turn);
  }
  await client.dropRange("talk", "turn.", { keep_last: 2 });
  assert.deepEqual(await client.readAll("talk", "turn."), turns.slice(1));
});

test("require and import give the same classes", () => {
  const required = createRequire(import.meta.url)("lifeloop-sidecar");
  assert.equal(required.Client, Client);
  assert.equal(required.Refusal, Refusal);
});

test("a 16 MiB blob comes back unchanged", async (t) => {
  const client = connect(t);
  const blob = randomBytes(16 * 2 ** 20);
  await client.put("t", "k", blob);
  assert.ok(blob.equals((await client.get("t", "k")).blob));
});

test("a view sends only its own bytes, and text is no blob", async (t) => {
  const client = connect(t);
  await client.put("t", "k", new Uint8Array([1, 2, 3, 4]).subarray(1, 3));
  assert.deepEqual([...(await client.get("t", "k")).blob], [2, 3]);
  await assert.rejects(client.put("t", "k", "text"), /blob must be a Uint8Array/);
});

test("a thousand calls at once each get their own reply, in the order made", async (t) => {
  const client = connect(t);
  const keys = Array.from({ length: 500 }, (_, number) => `k${number}`);
  const calls = keys.flatMap((key) => [
    client.put("t", key, Buffer.from(key)),
    client.get("t", key),
  ]);
  const entries = (await Promise.all(calls)).filter((reply) => "blob" in reply);
  assert.deepEqual(
    entries.map((entry) => String(entry.blob)),
    keys,
  );
});

test("the short forms pass their options on", async (t) => {
  const client = connect(t);
  await client.put("t", "k", Buffer.from("abc"), { client_id: "me", ttl_s: 60, timeoutMs: 60_000 });
  assert.equal(String((await client.get("t", "k", { offset: 1 })).blob), "bc");
  assert.equal((await client.stat("t", "k")).ttl_s, 60);
  assert.equal((await client.list("t")).keys[0].client_id, "me");
  assert.equal((await client.threads({ limit: 1 })).threads[0].thread, "t");
  assert.equal((await client.gc({ dry_run: true })).dry_run, true);
  await assert.rejects(client.drop("t", "k", { require_client_id: "you" }), Refusal);
  assert.equal((await client.dropThread("t")).dropped_count, 1);
});

test("bytes inside a list are converted, and the caller's params are left alone", async (t) => {
  const client = connect(t);
  const scope = { principal_id: "ann", connection_id: "c" };
  const policy = { mode: "connection_local" };
  const { response_id } = await client.call("chain.reserve", { scope, policy });
  const opaque = Buffer.from([0, 255]);
  const native_references = [{ provider: "p", kind: "k", id: "i", opaque }];
  await client.call("chain.commit", { scope, response_id, native_references });
  assert.equal(native_references[0].opaque, opaque);
  const stored = await client.call("chain.get", { scope, response_id });
  assert.deepEqual(stored.native_references[0].opaque, opaque);
});

test("text passes whole, with the characters that some readers take for line ends", async (t) => {
  const client = connect(t);
  const text = `a\u2028b\u2029c\u0085d ${"潮😀".repeat(500)}`;
  await client.call("work.goal.create", { goal_id: "g", objective: text });
  assert.equal((await client.call("work.goal.get", { goal_id: "g" })).objective, text);
});

test("a refusal has its stable name and its fields", async (t) => {
  const client = connect(t, { maxBlobBytes: 1 });
  const refusal = await client.put("t", "k", Buffer.from("ab")).catch((error) => error);
  assert.ok(refusal instanceof Refusal);
  assert.ok(refusal instanceof LifeloopError);
  assert.equal(refusal.error, "blob_too_large");
  assert.deepEqual(refusal.fields, { max_bytes: 1 });
  assert.match(refusal.message, /Split it/);
});

test("a malformed request is an error of the sidecar's, but no refusal", async (t) => {
  const client = connect(t);
  const mistake = await client.put("t", "k", Buffer.alloc(0), { ttl: 1 }).catch((error) => error);
  assert.ok(mistake instanceof LifeloopError);
  assert.ok(!(mistake instanceof Refusal));
  assert.equal(mistake.fields.field, "ttl");
  await assert.rejects(client.call("no.such.method"), { error: "method_not_found" });
});

test("a request too large for a frame is refused, and the client carries on", async (t) => {
  const client = connect(t, { maxBlobBytes: 1 });
  await assert.rejects(client.put("t", "k", Buffer.alloc(50 * 2 ** 20)), Refusal);
  assert.deepEqual((await client.list("t")).keys, []);
});

test("what a newer sidecar adds breaks nothing", async (t) => {
  const result = { status: "queued", written_at_epoch_s: 1, replicas: 2 };
  const messages = [{ method: "progress" }, { id: 1, result }];
  const lines = messages.map((message) => JSON.stringify({ jsonrpc: "2.0", ...message }));
  const command = ["sh", "-c", `read request; printf '%s\\n' '${lines.join("' '")}'`];
  const client = connect(t, { command, onLog() {} });
  assert.deepEqual(await client.put("t", "k", Buffer.alloc(0)), result);
});
