/** What a call can fail with: the sidecar's own errors, and the lack of any answer. */

import type { ErrorFields, MethodName, Methods, RefusalName } from "./methods.js";

/** No answer came from the sidecar. */
export class ClientError extends Error {
  override name = "ClientError";
}

/** Nothing changed: the request was a read, or was never sent. It is safe to repeat. */
export class NoReply extends ClientError {
  override name = "NoReply";
}

/** A write was sent and never answered. Read to learn whether it took effect. */
export class OutcomeUnknown extends ClientError {
  override name = "OutcomeUnknown";
}

/** A JSON-RPC error, whose `data` is Lifeloop's envelope. */
export interface ErrorBody {
  code: number;
  message: string;
  data?: { error: string };
}

class Answered extends Error {
  override name = "LifeloopError";
  readonly code: number;
  readonly error: string;
  readonly fields: object;

  constructor(body: ErrorBody) {
    super(body.message);
    const { error, ...fields } = body.data ?? { error: "internal_error" };
    this.code = body.code;
    this.error = error;
    this.fields = fields;
  }
}

class Refused extends Answered {
  override name = "Refusal";
}

/** One type for each name, so that a test of `error` tells the compiler what `fields` holds. */
type ByName<Names extends keyof ErrorFields> = {
  [Name in Names]: Error & {
    /** The stable name. A newer sidecar may give one that these types do not list. */
    readonly error: Name;
    /** The stable JSON-RPC code. */
    readonly code: number;
    /** The rest of the envelope. */
    readonly fields: ErrorFields[Name];
  };
}[Names];

/** What `instanceof` needs of a class, in order to narrow to a union. */
type ClassOf<Instance> = { new (body: ErrorBody): Instance; readonly prototype: Instance };

/** Any error that the sidecar answered with. Its message tells a person what to do next. */
export type LifeloopError = ByName<keyof ErrorFields>;
export const LifeloopError = Answered as ClassOf<Answered> as ClassOf<LifeloopError>;

/** The request was understood and turned down, and what it asked for was not done. */
export type Refusal = ByName<RefusalName>;
export const Refusal = Refused as ClassOf<Refused> as ClassOf<Refusal>;

/** The refusals that one method can give. */
export type RefusalOf<Name extends MethodName> = ByName<Methods[Name]["refusal"]>;

const STORAGE_FAILURE_CODE = 1;

export function storageFailure(reason: string): LifeloopError {
  const data = { error: "storage_failure", reason };
  return new LifeloopError({ code: STORAGE_FAILURE_CODE, message: reason, data });
}

/** The code decides the class, so that a refusal which is newer than this client is still one. */
export function fromErrorBody(body: ErrorBody): LifeloopError {
  return body.code > STORAGE_FAILURE_CODE ? new Refusal(body) : new LifeloopError(body);
}
