/** A typed client that spawns Lifeloop Sidecar. All that is public is exported here. */

export { type CallOptions, Client } from "./client.js";
export {
  ClientError,
  LifeloopError,
  NoReply,
  OutcomeUnknown,
  Refusal,
  type RefusalOf,
} from "./errors.js";
export { decodeId, encodeId } from "./ids.js";
export type { ClientOptions } from "./launch.js";
export type * from "./methods.js";
