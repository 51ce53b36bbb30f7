/** A scratch state folder for each test, and ways to look at a sidecar's process. */

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { Client } from "lifeloop-sidecar";

export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "lifeloop-"));
  test.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 9 }));
  return { cwd: folder, stateDir: join(folder, "state") };
}

export function connect(test, options = {}) {
  let client;
  test.after(() => client.close()); // Before the folder is removed.
  client = new Client({ ...(options.stateDir ? {} : scratch(test)), ...options });
  return client;
}

export async function pidOf(client) {
  return (await client.call("sidecar.info", {}, { timeoutMs: Infinity })).pid;
}

function stateOf(pid) {
  return spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim()[0];
}

export function isGone(pid) {
  return [undefined, "Z"].includes(stateOf(pid));
}

/** Until one of its threads gets a turn in which to take the signal, the others still answer. */
export async function stop(pid) {
  process.kill(pid, "SIGSTOP");
  await until(() => stateOf(pid) === "T");
}

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!condition()) {
    if (Date.now() > deadline) {
      throw new Error("the condition never held");
    }
    await pause(10);
  }
}
