/** One sidecar in a child process, for as long as it lives. Messages are lines of JSON. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { createJSONRPCRequest, JSONRPCClient, type JSONRPCResponse } from "json-rpc-2.0";
import { environmentWith, type Launch, programFile } from "./launch.js";
import { type Log, logTo, replyIn } from "./output.js";

const EXIT_WAIT_MS = 5000;
/** How long a sidecar's output and its process may outlast each other. */
const LAST_WAIT_MS = 500;
const BAD_USAGE_STATUS = 2;

/** One try at a request. Until it is `sent`, setting `withdrawn` keeps it from the sidecar. */
export interface Attempt {
  sent: boolean;
  withdrawn: boolean;
}

export class Sidecar {
  /**
   * True once it is gone and its requests have failed, all together and in order. Until then later
   * requests queue here too, so that none reaches the next sidecar ahead of an earlier one.
   */
  hasEnded = false;
  /** Why the process could not be started, if it could not. */
  startFailure?: NodeJS.ErrnoException;

  readonly #child: ChildProcess;
  readonly #rpc = new JSONRPCClient<() => Promise<void>>((_, send) => send());
  readonly #ended: Promise<void>;
  /** Each write waits for the one before, so a request stays ours until the pipe has room. */
  #lastWrite: Promise<unknown>;
  #lastId = 0;
  #takesRequests = true;
  #hasReplied = false;
  readonly #unanswered = new Set<Attempt>();

  constructor({ program, args, cwd, env, onLog }: Launch) {
    const environment = environmentWith(env);
    this.#child = spawn(programFile(program, environment), args, {
      cwd,
      env: environment,
      stdio: ["pipe", "pipe", onLog ? "pipe" : "inherit"],
      // Its own session, so that Ctrl-C reaches the host alone, which may still want to save.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.#lastWrite = once(this.#child, "spawn").catch((failure) => {
      this.startFailure = failure;
      this.#takesRequests = false;
    });
    this.#ended = new Promise<void>((resolve) => this.#child.once("close", resolve)).then(() => {
      this.#takesRequests = false;
      this.hasEnded = true;
      this.#rpc.rejectAllPendingRequests("ended");
    });
    this.#watch(logTo(onLog));
  }

  /** The exit status or signal, for a message. */
  get status(): string {
    return String(this.#child.signalCode ?? this.#child.exitCode);
  }

  /** Whether it turned down its arguments or variables, which it does before it reads a request. */
  get refusedToStart(): boolean {
    return this.#child.exitCode === BAD_USAGE_STATUS && !this.#hasReplied;
  }

  /** The reply, or nothing if the sidecar ended first or the attempt was withdrawn. */
  async request(method: string, params: unknown, attempt: Attempt) {
    const request = createJSONRPCRequest(++this.#lastId, method, params);
    const line = `${JSON.stringify(request, refuseNaN)}\n`;
    this.#unanswered.add(attempt);
    const reply: JSONRPCResponse = await this.#rpc.requestAdvanced(request, () => {
      const write = this.#lastWrite.then(() => this.#write(line, attempt));
      this.#lastWrite = write.catch(() => {});
      return write;
    });
    this.#unanswered.delete(attempt);
    // The library reports its own failures as errors without an envelope.
    return reply.error && !reply.error.data ? undefined : reply;
  }

  /** Let the sidecar finish what it was given, and kill it if that takes too long. */
  async close(): Promise<void> {
    this.#lastWrite = this.#lastWrite.then(() => this.#child.stdin?.end());
    await this.#killAfter(EXIT_WAIT_MS);
  }

  #watch(log: Log): void {
    const { stdin, stdout, stderr } = this.#child;
    // Only a pending call's timer keeps Node alive. When Node ends, so does the sidecar's input.
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as (Socket | null)[])]) {
      handle?.unref();
      handle?.on("error", () => {}); // Each also shows as a failed start, write or end.
    }
    const end = () => {
      this.#takesRequests = false;
      void this.#killAfter(LAST_WAIT_MS);
    };
    this.#child.once("exit", end);
    if (stdout) {
      const lines = createInterface({ input: stdout }).once("close", end).on("error", end);
      lines.on("line", (line) => {
        const reply = replyIn(line, log);
        if (reply) {
          this.#hasReplied = true;
          this.#rpc.receive(reply);
        }
      });
    }
    if (stderr) {
      createInterface({ input: stderr, crlfDelay: Infinity })
        .on("line", log)
        .on("error", () => {}); // The calls do not depend on the log.
    }
  }

  async #write(line: string, attempt: Attempt): Promise<void> {
    if (attempt.withdrawn) {
      throw new Error("withdrawn");
    }
    if (!this.#takesRequests) {
      return;
    }
    attempt.sent = true;
    const watch = setInterval(() => this.#killIfNobodyWaits(), EXIT_WAIT_MS).unref();
    const failure = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) =>
      this.#child.stdin?.write(line, resolve),
    );
    clearInterval(watch);
    if (failure?.code === "EPIPE") {
      // The sidecar was gone before the line's end, so it cannot have acted on it.
      attempt.sent = false;
      this.#takesRequests = false;
    }
  }

  /** A write that a stuck sidecar never takes would keep Node alive for ever. */
  #killIfNobodyWaits(): void {
    if ([...this.#unanswered].every((attempt) => attempt.withdrawn)) {
      void this.#killAfter(0);
    }
  }

  async #killAfter(waitMs: number): Promise<void> {
    const timer = setTimeout(() => {
      this.#child.kill("SIGKILL");
      // A wrapper's other children may hold these open.
      this.#child.stdout?.destroy();
      this.#child.stderr?.destroy();
    }, waitMs);
    // The handles do not keep Node alive, so this does, until the process is seen to have gone.
    this.#child.ref();
    await this.#ended;
    clearTimeout(timer);
  }
}

/** JSON would make it null, and a `ttl_s` of null never expires. */
function refuseNaN(field: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`${field} must be a finite number`);
  }
  return value;
}
