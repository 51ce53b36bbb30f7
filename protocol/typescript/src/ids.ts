/** Any id as a name for a thread or key. It must agree with `lifeloop_protocol.identifiers`. */

import { createHash } from "node:crypto";

// Besides the obvious: a first character that would make a flag, or a device of Windows.
const TO_ESCAPE = /[^a-z0-9-]|^(?=-|(?:con|prn|aux|nul|com[0-9]|lpt[0-9])$)./gu;
const ESCAPE = /_([A-Z_])|_([0-9]{1,7})_/g;
const EMPTY = "_";
const SHORTENED = "_-";
const DIGEST_CHARS = 32;
const FEWEST_CHARS = 40;

/**
 * Any text as a name for a thread or key, which differs from others even if case is ignored.
 *
 * A capital or `_` gets a `_` before it, and any other character but `a-z 0-9 -` becomes its code
 * point between two. No name has a dot, so dots can join names. One that would pass `maxChars` is
 * shortened to its start and a digest.
 */
export function encodeId(text: string, { maxChars = 200 }: { maxChars?: number } = {}): string {
  if (!(maxChars >= FEWEST_CHARS && maxChars <= 255)) {
    throw new RangeError(`maxChars must be ${FEWEST_CHARS} to 255`);
  }
  const name = escaped(text);
  if (name.length <= maxChars) {
    return name;
  }
  const end = `-${createHash("sha256").update(name).digest("hex").slice(0, DIGEST_CHARS)}`;
  return (SHORTENED + name).slice(0, maxChars - end.length) + end;
}

/** The text that `encodeId` was given. Throws a RangeError for a shortened or foreign name. */
export function decodeId(name: string): string {
  if (name.startsWith(SHORTENED)) {
    throw new RangeError(
      `${JSON.stringify(name)} was shortened, and holds only the start of its id`,
    );
  }
  const text =
    name === EMPTY
      ? ""
      : name.replace(ESCAPE, (_, char, code) => char ?? String.fromCodePoint(Number(code)));
  if (escaped(text) !== name) {
    throw new RangeError(`${JSON.stringify(name)} is not an encoded id`);
  }
  return text;
}

function escaped(text: string): string {
  const name = text.replace(TO_ESCAPE, (char) =>
    /[A-Z_]/.test(char) ? `_${char}` : `_${char.codePointAt(0)}_`,
  );
  return name || EMPTY;
}
