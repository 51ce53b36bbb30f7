/**
 * The client: typed calls, timeouts and restarts.
 *
 * Invariant: a write is sent at most once. Only a read, or a request that never left, is retried.
 */

import { setMaxListeners } from "node:events";
import { withBase64, withBytes } from "./bytes.js";
import { ClientError, fromErrorBody, NoReply, OutcomeUnknown, storageFailure } from "./errors.js";
import { type ClientOptions, cannotStart, type Launch, launchFor } from "./launch.js";
import { METHODS, type MethodName, type Params, type Result } from "./methods.js";
import { type Attempt, Sidecar } from "./sidecar.js";

const DEFAULT_TIMEOUT_MS = 30_000;
/** Node runs a longer timer at once. This is 24 days. */
const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_TRIES = 2;

export interface CallOptions {
  /** How long this call may take, in place of the client's limit. */
  timeoutMs?: number;
  /** Stops the wait. A request that was already sent may still take effect. */
  signal?: AbortSignal;
}

/** A short form's options: the method's other params, and those of any call. */
type Rest<Name extends MethodName, Given extends string = "thread" | "key"> = CallOptions &
  Omit<Params<Name>, Given>;

/** Params may be left out if the method needs none. */
type Arguments<Name extends MethodName> =
  Record<never, never> extends Params<Name>
    ? [params?: Params<Name>, options?: CallOptions]
    : [params: Params<Name>, options?: CallOptions];

const closeWhenForgotten = new FinalizationRegistry<Sidecar>((sidecar) => void sidecar.close());

/** Calls a sidecar's methods. The sidecar starts on first use, and again if it dies. */
export class Client {
  readonly #launch: Launch;
  readonly #timeoutMs: number;
  #sidecar?: Sidecar;
  #isClosed = false;

  constructor(options: ClientOptions = {}) {
    this.#launch = launchFor(options);
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** Call any method. It rejects with a `Refusal`, another `LifeloopError`, or a `ClientError`. */
  call<Name extends MethodName>(method: Name, ...rest: Arguments<Name>): Promise<Result<Name>> {
    return this.#call(method, rest[0] ?? {}, rest[1] ?? {});
  }

  /** Store a blob under a thread and key. It is on disk when this resolves. */
  put(
    thread: string,
    key: string,
    blob: Uint8Array,
    options: Rest<"continuation.put", "thread" | "key" | "blob"> = {},
  ) {
    return this.#short("continuation.put", { thread, key, blob }, options);
  }

  /** Read a blob, or a piece of one, and its metadata. */
  get(thread: string, key: string, options: Rest<"continuation.get"> = {}) {
    return this.#short("continuation.get", { thread, key }, options);
  }

  /** Read an entry's metadata, size and SHA-256, without its blob. */
  stat(thread: string, key: string, options: Rest<"continuation.stat"> = {}) {
    return this.#short("continuation.stat", { thread, key }, options);
  }

  /** Remove an entry, if there is one. */
  drop(thread: string, key: string, options: Rest<"continuation.drop"> = {}) {
    return this.#short("continuation.drop", { thread, key }, options);
  }

  /** List a thread's live entries, or one page of a range of them. */
  list(thread: string, options: Rest<"continuation.list"> = {}) {
    return this.#short("continuation.list", { thread }, options);
  }

  /** Store a blob under a prefix's next key. It is on disk when this resolves. */
  append(
    thread: string,
    prefix: string,
    blob: Uint8Array,
    options: Rest<"continuation.append", "thread" | "prefix" | "blob"> = {},
  ) {
    return this.#short("continuation.append", { thread, prefix, blob }, options);
  }

  /** Every blob under a prefix, in order of key. A damaged one throws `storage_failure`. */
  async readAll(thread: string, prefix: string, options: CallOptions = {}): Promise<Uint8Array[]> {
    const blobs: Uint8Array[] = [];
    let cursor: string | null | undefined;
    do {
      const page = await this.list(thread, { ...options, prefix, include_blobs: true, cursor });
      if (page.skipped?.[0]) {
        throw storageFailure(page.skipped[0].reason);
      }
      for (const row of page.keys) {
        blobs.push(row.blob as Uint8Array);
      }
      cursor = page.next_cursor;
    } while (cursor);
    return blobs;
  }

  /** Remove all but the last entries under a prefix. */
  dropRange(
    thread: string,
    prefix: string,
    options: Rest<"continuation.drop_range", "thread" | "prefix">,
  ) {
    return this.#short("continuation.drop_range", { thread, prefix }, options);
  }

  /** Remove all of a thread's entries. */
  dropThread(thread: string, options: CallOptions = {}) {
    return this.#short("continuation.drop_thread", { thread }, options);
  }

  /** List one page of the threads. */
  threads(options: Rest<"continuation.threads"> = {}) {
    return this.#short("continuation.threads", {}, options);
  }

  /** Remove expired entries, and the files that killed writers left. */
  gc(options: Rest<"continuation.gc"> = {}) {
    return this.#short("continuation.gc", {}, options);
  }

  /** Let the sidecar finish the calls that were made, and see that it has exited. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#sidecar?.close();
  }

  #short<Name extends MethodName>(method: Name, given: object, options: CallOptions) {
    const { timeoutMs, signal, ...others } = options;
    return this.#call(method, { ...others, ...given }, { timeoutMs, signal });
  }

  async #call<Name extends MethodName>(method: Name, params: object, options: CallOptions) {
    // A newer sidecar may have methods that the table lacks. To be safe, those count as writes.
    const { isRead = false, paramsBytes, resultBytes } = METHODS[method] ?? {};
    const encoded = withBase64(params, paramsBytes);
    const reply = await this.#withinLimits(method, isRead, options, (attempt) =>
      this.#exchange(method, isRead, encoded, attempt),
    );
    if (reply.error) {
      throw fromErrorBody(reply.error);
    }
    return withBytes(reply.result, resultBytes) as Result<Name>;
  }

  /** Run an exchange, but stop waiting for it at the timeout or the signal. */
  #withinLimits<Reply>(
    method: string,
    isRead: boolean,
    { timeoutMs = this.#timeoutMs, signal }: CallOptions,
    exchange: (attempt: Attempt) => Promise<Reply>,
  ): Promise<Reply> {
    const attempt = { sent: false, withdrawn: false };
    return new Promise((succeed, fail) => {
      const cleanUp = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", abort);
      };
      const giveUp = (problem: string, details?: ErrorOptions) => {
        cleanUp();
        attempt.withdrawn = true;
        fail(new (attempt.sent && !isRead ? OutcomeUnknown : NoReply)(problem, details));
      };
      const abort = () => giveUp(`${method} was aborted`, { cause: signal?.reason });
      const late = () => giveUp(`${method} got no reply within ${timeoutMs} ms`);
      if (signal) {
        setMaxListeners(0, signal); // Any number of calls may share one.
        signal.addEventListener("abort", abort);
      }
      const timer = setTimeout(late, Math.max(0, Math.min(timeoutMs, MAX_TIMER_MS)) || 0);
      if (signal?.aborted) {
        abort();
      } else if (timeoutMs > 0) {
        exchange(attempt).then(succeed, fail).finally(cleanUp);
      }
    });
  }

  /** Send a request and wait for its reply. If the sidecar ends, try one more where safe. */
  async #exchange(method: string, isRead: boolean, params: unknown, attempt: Attempt) {
    if (this.#isClosed) {
      throw new ClientError("the client is closed");
    }
    for (let tries = 1; ; tries++) {
      const sidecar = this.#liveSidecar();
      attempt.sent = false;
      const reply = await sidecar.request(method, params, attempt);
      if (reply) {
        return reply;
      }
      if (sidecar.startFailure) {
        throw cannotStart(this.#launch, sidecar.startFailure);
      }
      if (sidecar.refusedToStart) {
        throw new NoReply(
          "the sidecar did not start (status 2): a setting is wrong, or `command` does not pass " +
            "on its arguments, such as `serve`. Its log says more",
        );
      }
      const problem = `the sidecar ended (status ${sidecar.status}) during ${method}`;
      if (attempt.sent && !isRead) {
        throw new OutcomeUnknown(problem);
      }
      if (tries === MAX_TRIES || attempt.withdrawn || this.#isClosed) {
        throw new NoReply(problem);
      }
    }
  }

  #liveSidecar(): Sidecar {
    if (!this.#sidecar || this.#sidecar.hasEnded) {
      closeWhenForgotten.unregister(this);
      try {
        this.#sidecar = new Sidecar(this.#launch);
      } catch (failure) {
        throw cannotStart(this.#launch, failure as NodeJS.ErrnoException);
      }
      closeWhenForgotten.register(this, this.#sidecar, this);
    }
    return this.#sidecar;
  }
}
