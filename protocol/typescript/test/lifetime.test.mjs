/** Sidecars that are missing, killed or stuck, and hosts that end. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Client, ClientError, NoReply, OutcomeUnknown } from "lifeloop-sidecar";
import { connect, isGone, pidOf, scratch, stop, until } from "./support.mjs";

const MORE_THAN_A_PIPE_HOLDS = Buffer.alloc(4 * 2 ** 20);

test("a missing program is named, with how to install it", async (t) => {
  const client = connect(t, { command: ["no-such-lifeloop"] });
  const failure = await client.put("t", "k", Buffer.alloc(0)).catch((error) => error);
  assert.ok(failure instanceof NoReply);
  assert.match(failure.message, /no-such-lifeloop was not found.*pipx install/);
});

test("a missing folder is not taken for a missing program", async (t) => {
  await assert.rejects(connect(t, { cwd: "gone" }).list("t"), /there is no folder .*gone/);
});

test("a program that is no sidecar gives no reply", async (t) => {
  const log = [];
  const client = connect(t, { command: ["echo", "hello"], onLog: (line) => log.push(line) });
  await assert.rejects(client.list("t"), NoReply);
  assert.match(log[0], /printed: hello serve/);
});

test("whatever a wrapper prints goes to the log, and the calls work", async (t) => {
  const printed = ["Welcome", "null", '{"id":1,"result":7}'];
  const wrapper = `printf '%s\\n' '${printed.join("' '")}' ''; printf '\\033[0m'; echo careful >&2`;
  const log = [];
  const command = ["sh", "-c", `${wrapper}; exec lifeloop "$@"`, "sh"];
  const client = connect(t, { command, onLog: (line) => log.push(line) });
  assert.equal((await client.put("t", "k", Buffer.from("v"))).status, "ok");
  await client.close();
  const stray = [...printed, "\\u001b[0m"].map((text) => `The sidecar's command printed: ${text}`);
  assert.deepEqual(log.sort(), [...stray, "careful"].sort());
});

test("a log that throws, or that another process holds open, stops nothing", async (t) => {
  const stderr = t.mock.method(console, "error", () => {});
  const command = ["sh", "-c", 'sleep 60 >/dev/null & echo $!; exec lifeloop "$@"', "sh"];
  const client = connect(t, { command, onLog: () => assert.fail("The channel is closed") });
  assert.deepEqual((await client.list("t")).keys, []);
  await client.close();
  const holder = Number(stderr.mock.calls[0].arguments[0].split(": ")[1]);
  assert.ok(!isGone(holder));
  process.kill(holder);
});

test("a reply in any order is found after a banner, and a log that rejects stops nothing", async (t) => {
  const stderr = t.mock.method(console, "error", () => {});
  const reply = JSON.stringify({ id: 1, jsonrpc: "2.0", result: { status: "ok" } });
  const command = ["sh", "-c", `read request; echo 'Loading...${reply}'`];
  const client = connect(t, { command, onLog: async () => assert.fail("The channel is closed") });
  assert.equal((await client.drop("t", "k")).status, "ok");
  await client.close();
  assert.match(stderr.mock.calls[0].arguments[0], /printed: Loading\.\.\.$/);
});

test("env adds variables to ours, and takes some away", async (t) => {
  process.env.LIFELOOP_DATABASE_URL = "no database's address";
  t.after(() => delete process.env.LIFELOOP_DATABASE_URL);
  const env = { LIFELOOP_MAX_BLOB_BYTES: "7", LIFELOOP_DATABASE_URL: undefined };
  const { settings } = await connect(t, { env }).call("sidecar.info");
  assert.equal(settings.max_blob_bytes, 7);
});

test("a dead sidecar is replaced, for a read and for a write", async (t) => {
  const client = connect(t);
  const pid = await pidOf(client);
  process.kill(pid, "SIGKILL");
  while (!isGone(pid)) {
    // Node gets no turn in which to hear of the death.
  }
  await client.put("t", "k", Buffer.from("v"));
  process.kill(await pidOf(client), "SIGKILL");
  assert.equal(String((await client.get("t", "k")).blob), "v");
});

test("calls keep their order across a restart", async (t) => {
  const client = connect(t);
  const pid = await pidOf(client);
  process.kill(pid, "SIGKILL");
  while (!isGone(pid)) {
    // Node gets no turn in which to hear of the death.
  }
  const puts = [];
  for (let number = 1; number <= 50; number++) {
    puts.push(client.put("t", "k", Buffer.from(String(number))));
    await (number % 2 ? Promise.resolve() : nextTurn());
  }
  await Promise.all(puts);
  assert.equal(String((await client.get("t", "k")).blob), "50");
});

test("a mistake in the options is named, and nothing is sent", async (t) => {
  assert.throws(() => new Client({ statedir: "x" }), /unknown options: statedir/);
  assert.throws(() => new Client({ command: "lifeloop" }), /must be an array/);
  const put = (client, options) => client.put("t", "k", Buffer.alloc(0), options);
  const log = [];
  const misconfigured = connect(t, { maxBlobBytes: -1, onLog: (line) => log.push(line) });
  await assert.rejects(put(misconfigured), /a setting is wrong/);
  assert.match(log.join(), /max.blob.bytes/i);
  const forgetful = connect(t, { command: ["sh", "-c", "exec lifeloop"], onLog() {} });
  await assert.rejects(put(forgetful), /does not pass on its arguments/);
  await assert.rejects(put(connect(t, { cwd: process.execPath })), /there is no folder/);
  const client = connect(t);
  await assert.rejects(put(client, { timeoutMs: 0 }), NoReply);
  await assert.rejects(put(client, { ttl_s: NaN }), /ttl_s must be a finite number/);
  await assert.rejects(put(client, { signal: new AbortController(), timeoutMs: 1 }), TypeError);
  assert.deepEqual((await client.list("t")).keys, []);
});

test("a write that is killed midway is reported, and never resent", async (t) => {
  const place = scratch(t);
  const first = connect(t, place);
  await first.put("t", "k", Buffer.from("old"));
  const killedAtItsSync = "strace -D -f -qq -o /dev/null -e inject=fsync:signal=KILL lifeloop";
  const client = connect(t, { ...place, command: killedAtItsSync.split(" ") });
  await assert.rejects(client.put("t", "k", Buffer.from("new")), OutcomeUnknown);
  assert.equal(String((await client.get("t", "k")).blob), "old");
  assert.equal((await first.gc()).temporary_files, 1); // Each attempt would leave one.
});

test("of many writes around a kill, each acknowledged one is stored", async (t) => {
  const client = connect(t);
  const pid = await pidOf(client);
  const keys = Array.from({ length: 1000 }, (_, number) => `k${number}`);
  const puts = keys.map((key) => client.put("t", key, Buffer.alloc(20_000)));
  const settled = Promise.allSettled(puts);
  await puts[20];
  process.kill(pid, "SIGKILL");
  const outcomes = await settled;
  const stored = new Set((await client.list("t")).keys.map((entry) => entry.key));
  for (const [number, { reason }] of outcomes.entries()) {
    assert.ok(reason ? reason instanceof OutcomeUnknown : stored.has(keys[number]));
  }
  assert.ok(outcomes.some(({ reason }) => reason));
});

test("a stuck sidecar times out, and does not outlive the client", async (t) => {
  const client = connect(t, { timeoutMs: 300 });
  const pid = await pidOf(client);
  await stop(pid);
  await assert.rejects(client.get("t", "k"), NoReply);
  await assert.rejects(client.put("t", "k", MORE_THAN_A_PIPE_HOLDS), OutcomeUnknown);
  await assert.rejects(client.put("t", "k", Buffer.alloc(0)), NoReply);
  await client.close();
  assert.ok(isGone(pid));
});

test("an aborted call says whether it was sent, and one that was not never is", async (t) => {
  const client = connect(t);
  const pid = await pidOf(client);
  await stop(pid);
  const signal = AbortSignal.timeout(500);
  const [sent, unsent] = await Promise.allSettled([
    client.put("t", "sent", MORE_THAN_A_PIPE_HOLDS, { signal }),
    client.put("t", "unsent", Buffer.alloc(0), { signal }),
  ]);
  assert.ok(sent.reason instanceof OutcomeUnknown);
  assert.ok(unsent.reason instanceof NoReply);
  assert.equal(unsent.reason.cause, signal.reason);
  await assert.rejects(client.put("t", "too-late", Buffer.alloc(0), { signal }), NoReply);
  process.kill(pid, "SIGCONT");
  assert.deepEqual(
    (await client.list("t")).keys.map((entry) => entry.key),
    ["sent"],
  );
});

test("closing lets the calls that were made finish, and refuses later ones", async (t) => {
  const client = connect(t);
  const puts = Array.from({ length: 200 }, (_, n) => client.put("t", `k${n}`, Buffer.alloc(9999)));
  await client.close();
  assert.equal((await Promise.all(puts)).length, 200);
  await assert.rejects(client.list("t"), ClientError);
});

/** Run a host that prints its sidecar's pid and then runs `ending`. */
function host(t, ending, flags = []) {
  const program = `
    const { Client } = require("lifeloop-sidecar");
    let client = new Client({ ...${JSON.stringify(scratch(t))}, onLog() {} });
    client.call("sidecar.info").then(({ pid }) => { console.log(pid); ${ending} });`;
  const stdio = ["ignore", "pipe", "ignore"];
  const cwd = new URL(".", import.meta.url); // Where `require` finds the package.
  return spawnSync(process.execPath, [...flags, "-e", program], { cwd, stdio, timeout: 25_000 });
}

test("an idle client does not keep Node alive, and its sidecar ends with it", async (t) => {
  const ended = host(t, "");
  assert.equal(ended.status, 0);
  await until(() => isGone(Number(ended.stdout)));
});

test("nor does a write that a stuck sidecar never takes", async (t) => {
  const put = `client.put("t", "k", Buffer.alloc(2 ** 22), { timeoutMs: 100 }).catch(() => {})`;
  const ended = host(t, `process.kill(pid, "SIGSTOP"); ${put}`);
  assert.equal(ended.status, 0);
  await until(() => isGone(Number(ended.stdout)));
});

test("a killed host leaves no sidecar", async (t) => {
  const ended = host(t, `process.kill(process.pid, "SIGKILL")`);
  assert.equal(ended.signal, "SIGKILL");
  await until(() => isGone(Number(ended.stdout)));
});

test("a forgotten client leaves no sidecar", (t) => {
  const waitForItsEnd = `
    client = undefined;
    setInterval(() => { gc(); try { process.kill(pid, 0) } catch { process.exit(0) } }, 20);`;
  assert.equal(host(t, waitForItsEnd, ["--expose-gc"]).status, 0);
});
