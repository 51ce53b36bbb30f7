/** Bytes are `Uint8Array` to a caller and base64 on the wire. The generated table says where. */

import { isUint8Array } from "node:util/types";

/** The names that lead to a field. A list on the way stands for each of its items. */
type Path = readonly string[];
type Convert = (value: unknown, field: string) => unknown;

export function withBase64(params: unknown, paths: readonly Path[] = []): unknown {
  return convertAll(params, paths, (value, field) => {
    if (!isUint8Array(value)) {
      throw new TypeError(`${field} must be a Uint8Array; for text, use Buffer.from(text)`);
    }
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
  });
}

export function withBytes(result: unknown, paths: readonly Path[] = []): unknown {
  return convertAll(result, paths, (value) => Buffer.from(value as string, "base64"));
}

function convertAll(root: unknown, paths: readonly Path[], convert: Convert): unknown {
  return paths.reduce((value, path) => convertAt(value, path, convert), root);
}

/** A copy with one field converted. The caller's own objects are never changed. */
function convertAt(value: unknown, path: Path, convert: Convert): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => convertAt(item, path, convert));
  }
  const [field = "", ...rest] = path;
  const inner = (value as Record<string, unknown> | null)?.[field];
  if (inner === undefined || inner === null) {
    return value;
  }
  const converted = rest.length ? convertAt(inner, rest, convert) : convert(inner, field);
  return { ...(value as object), [field]: converted };
}
