/** One sidecar in a child process, for as long as it lives. Messages are lines of JSON. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { createJSONRPCRequest, JSONRPCClient, type JSONRPCResponse } from "json-rpc-2.0";
import { type Launch, programFile } from "./launch.js";

const EXIT_WAIT_MS = 5000;
/** How long a sidecar's output and its process may outlast each other. */
const LAST_WAIT_MS = 500;

/** One try at a request. Until it is `sent`, setting `withdrawn` keeps it from the sidecar. */
export interface Attempt {
  sent: boolean;
  withdrawn: boolean;
}

export class Sidecar {
  /** False once it is known to take no more requests. */
  isAlive = true;
  /** Why the process could not be started, if it could not. */
  startFailure?: NodeJS.ErrnoException;

  readonly #child: ChildProcess;
  readonly #rpc = new JSONRPCClient<() => Promise<void>>((_, send) => send());
  readonly #ended: Promise<void>;
  /** Each write waits for the one before, so a request stays ours until the pipe has room. */
  #lastWrite: Promise<unknown>;
  #lastId = 0;

  constructor({ program, args, cwd, env }: Launch) {
    this.#child = spawn(programFile(program), args, {
      cwd,
      env: { ...process.env, ...env },
      stdio: ["pipe", "pipe", "inherit"],
      // Its own session, so that Ctrl-C reaches the host alone, which may still want to save.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.#lastWrite = once(this.#child, "spawn").catch((failure) => {
      this.startFailure = failure;
      this.isAlive = false;
    });
    this.#ended = new Promise<void>((resolve) => this.#child.once("close", resolve)).then(() => {
      this.isAlive = false;
      this.#rpc.rejectAllPendingRequests("ended");
    });
    this.#watch();
  }

  /** The exit status or signal, for a message. */
  get status(): string {
    return String(this.#child.signalCode ?? this.#child.exitCode);
  }

  /** The reply, or nothing if the sidecar ended first or the attempt was withdrawn. */
  async request(method: string, params: unknown, attempt: Attempt) {
    const request = createJSONRPCRequest(++this.#lastId, method, params);
    const line = `${JSON.stringify(request)}\n`;
    const reply: JSONRPCResponse = await this.#rpc.requestAdvanced(request, () => {
      const write = this.#lastWrite.then(() => this.#write(line, attempt));
      this.#lastWrite = write.catch(() => {});
      return write;
    });
    // The library reports its own failures as errors without an envelope.
    return reply.error && !reply.error.data ? undefined : reply;
  }

  /** Let the sidecar finish what it was given, and kill it if that takes too long. */
  async close(): Promise<void> {
    this.#lastWrite = this.#lastWrite.then(() => this.#child.stdin?.end());
    await this.#killAfter(EXIT_WAIT_MS);
  }

  #watch(): void {
    const { stdin, stdout } = this.#child;
    // Only a pending call's timer keeps Node alive. When Node ends, so does the sidecar's input.
    for (const handle of [this.#child, stdin as Socket | null, stdout as Socket | null]) {
      handle?.unref();
      handle?.on("error", () => {}); // Each also shows as a failed start, write or end.
    }
    const end = () => {
      this.isAlive = false;
      void this.#killAfter(LAST_WAIT_MS);
    };
    this.#child.once("exit", end);
    if (stdout) {
      const lines = createInterface({ input: stdout }).once("close", end).on("error", end);
      lines.on("line", (line) => {
        try {
          this.#rpc.receive(JSON.parse(line));
        } catch {
          end(); // Whatever printed this is no sidecar.
        }
      });
    }
  }

  async #write(line: string, attempt: Attempt): Promise<void> {
    if (this.isAlive && !attempt.withdrawn) {
      attempt.sent = true;
      const failure = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) =>
        this.#child.stdin?.write(line, resolve),
      );
      if (failure?.code !== "EPIPE") {
        return;
      }
      // The sidecar was gone before the line's end, so it cannot have acted on it.
      attempt.sent = false;
      this.isAlive = false;
    }
    throw new Error("not sent");
  }

  async #killAfter(waitMs: number): Promise<void> {
    const timer = setTimeout(() => {
      this.#child.kill("SIGKILL");
      this.#child.stdout?.destroy(); // A wrapper's other children may hold it open.
    }, waitMs);
    // The handles do not keep Node alive, so this does, until the process is seen to have gone.
    this.#child.ref();
    await this.#ended;
    clearTimeout(timer);
  }
}
