/** Tells a sidecar's replies from whatever else is printed, such as a shell's banner. */

import { isJSONRPCResponse, type JSONRPCResponse } from "json-rpc-2.0";

const MAX_LOGGED_CHARS = 2000;
const USUAL_START = '{"jsonrpc"';
const REORDERED_START = /\{"(?:id|result|error)"/;

export type Log = (line: string) => void;

/** The host's log, or else stderr. One that fails must not cost a reply, or end the host. */
export function logTo(onLog?: Log): Log {
  return async (line) => {
    try {
      await (onLog ?? console.error)(line);
    } catch {
      console.error(line);
    }
  };
}

/** The reply that a line holds. Whatever else is there is logged. */
export function replyIn(line: string, log: Log): JSONRPCResponse | undefined {
  const reply = parsed(line);
  if (reply) {
    return reply;
  }
  // Text that was printed with no line break has the next reply on its line.
  const start = replyStart(line);
  const stray = (start < 0 ? line : line.slice(0, start)).trim();
  if (stray) {
    log(`The sidecar's command printed: ${printable(stray.slice(0, MAX_LOGGED_CHARS))}`);
  }
  if (start === 0) {
    // Not quoted, since it may be a piece of what the user stored.
    log(`The sidecar sent ${Buffer.byteLength(line)} bytes that are no whole reply`);
  }
  return start > 0 ? replyIn(line.slice(start), log) : undefined;
}

/** Where a reply seems to start, or else -1. */
function replyStart(line: string): number {
  const start = line.indexOf(USUAL_START);
  return start < 0 && line.includes('"jsonrpc"') ? line.search(REORDERED_START) : start;
}

function parsed(line: string): JSONRPCResponse | undefined {
  try {
    const message = JSON.parse(line);
    return isJSONRPCResponse(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

/** Escapes the control characters, which a terminal would obey. */
function printable(text: string): string {
  const hex = (char: string) => char.charCodeAt(0).toString(16).padStart(4, "0");
  return text.replace(/\p{Cc}/gu, (char) => `\\u${hex(char)}`);
}
