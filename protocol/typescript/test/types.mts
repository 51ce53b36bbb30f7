/** Compiled and never run. Each expected error fails the build if the compiler lets it pass. */

import { Client, Refusal, type RefusalOf, type Todo } from "lifeloop-sidecar";

const client = new Client({ command: ["lifeloop"] });

export async function whatIsRight(): Promise<[Uint8Array, string, Todo[], number]> {
  const { blob } = await client.get("chat-7", "draft", { offset: 1, timeoutMs: 5 });
  const claimed = await client.call("work.todo.claim", { agent_id: "ada" });
  await client.call("work.todo.add", { text: "Parse", commands: ["make"] as const });
  const { todos } = await client.call("work.todo.list");
  const { pid } = await client.call("sidecar.info");
  return [blob, claimed.todo_id, todos, pid];
}

export function aRefusalsFieldsFollowFromItsName(error: unknown): number | undefined {
  if (error instanceof Refusal && error.error === "blob_too_large") {
    // @ts-expect-error: that is a field of another refusal.
    error.fields.gate_ids;
    return error.fields.max_bytes;
  }
  return undefined;
}

export async function whatIsWrong(refusal: RefusalOf<"continuation.get">): Promise<unknown> {
  // @ts-expect-error: no such method.
  await client.call("work.todo.clam", { agent_id: "ada" });
  // @ts-expect-error: no such field.
  await client.call("work.todo.claim", { agent_id: "ada", ttl: 60 });
  // @ts-expect-error: a required field is missing.
  await client.call("work.todo.claim");
  // @ts-expect-error: no such value.
  await client.call("work.todo.add", { text: "Parse", priority: "high" });
  // @ts-expect-error: this method takes no params.
  await client.call("sidecar.info", { verbose: true });
  // @ts-expect-error: a blob is bytes.
  await client.put("chat-7", "draft", "text");
  // @ts-expect-error: no such option.
  await client.put("chat-7", "draft", new Uint8Array(), { ttl: 60 });
  // @ts-expect-error: no such field in the result.
  (await client.get("chat-7", "draft")).body;
  // @ts-expect-error: a get is never refused for this.
  return refusal.error === "lease_lost";
}
