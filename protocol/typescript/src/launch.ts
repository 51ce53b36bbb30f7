/** How a sidecar is started, and what to tell a person if it cannot be. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { NoReply } from "./errors.js";

export interface ClientOptions {
  /** The program and its first arguments; `serve` is added. By default `["lifeloop"]`. */
  command?: readonly string[];
  /** The folder that the sidecar works in; by default the one in which the client is built. */
  cwd?: string;
  /** Where state is kept; by default the user's state folder. */
  stateDir?: string;
  /** The largest blob to accept; by default 16 MiB. */
  maxBlobBytes?: number;
  /** A PostgreSQL database for work and chains; by default SQLite in the state folder. */
  databaseUrl?: string;
  /** How long each call may take; by default 30,000. */
  timeoutMs?: number;
  /** Variables for the sidecar, over our own. One that is `undefined` is left out. */
  env?: Readonly<Record<string, string | undefined>>;
  /** Takes each line of the sidecar's log, and any stray output; by default they go to stderr. */
  onLog?: (line: string) => void;
}

const OPTIONS: string[] = [
  "command",
  "cwd",
  "stateDir",
  "maxBlobBytes",
  "databaseUrl",
  "timeoutMs",
  "env",
  "onLog",
] satisfies (keyof ClientOptions)[];

export interface Launch {
  program: string;
  args: string[];
  cwd: string;
  /** Added to our own environment. */
  env: NodeJS.ProcessEnv;
  onLog?: (line: string) => void;
}

/** Paths are fixed now, so that a sidecar which is started later works on the same project. */
export function launchFor(options: ClientOptions): Launch {
  const unknown = Object.keys(options).filter((name) => !OPTIONS.includes(name));
  if (unknown.length) {
    throw new TypeError(`unknown options: ${unknown.join(", ")}`);
  }
  if (typeof options.command === "string") {
    throw new TypeError("command must be an array: the program, and then its arguments");
  }
  if (options.onLog !== undefined && typeof options.onLog !== "function") {
    throw new TypeError("onLog must be a function");
  }
  const [program = "lifeloop", ...args] = options.command ?? [];
  args.push("serve");
  if (options.stateDir !== undefined) {
    args.push("--state-dir", absolute(options.stateDir));
  }
  if (options.maxBlobBytes !== undefined) {
    args.push("--max-blob-bytes", String(options.maxBlobBytes));
  }
  // In the environment, where `ps` does not show its password.
  const database =
    options.databaseUrl === undefined ? {} : { LIFELOOP_DATABASE_URL: options.databaseUrl };
  return {
    program: program === basename(program) ? program : absolute(program),
    args,
    cwd: absolute(options.cwd ?? "."),
    env: { ...options.env, ...database },
    onLog: options.onLog,
  };
}

function absolute(path: string): string {
  return resolve(path.replace(/^~(?=$|[/\\])/, homedir));
}

/** Our own environment with `added` over it. On Windows, `Path` and `PATH` are one variable. */
export function environmentWith(added: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const spelled = (name: string) => (process.platform === "win32" ? name.toUpperCase() : name);
  const variables = [...Object.entries(process.env), ...Object.entries(added)];
  return Object.fromEntries(variables.map(([name, value]) => [spelled(name), value]));
}

/** The file to start. Windows would look for a bare name in the project first, so we look. */
export function programFile(program: string, { PATH = "" }: NodeJS.ProcessEnv): string {
  if (process.platform !== "win32" || isAbsolute(program)) {
    return program;
  }
  const name = /\.exe$/i.test(program) ? program : `${program}.exe`;
  const folders = PATH.replaceAll('"', "").split(delimiter).filter(isAbsolute);
  // Failing those, it is beside Node, or else starting it fails as for any missing program.
  const lastPlace = join(dirname(process.execPath), name);
  return folders.map((folder) => join(folder, name)).find(existsSync) ?? lastPlace;
}

export function cannotStart({ program, cwd }: Launch, cause: NodeJS.ErrnoException): NoReply {
  let reason = cause.message;
  if (!existsSync(`${cwd}/.`)) {
    reason = `there is no folder ${cwd}`;
  } else if (cause.code === "ENOENT") {
    reason =
      `${program} was not found. To install it, with Python 3.11 or newer, run` +
      " `pipx install .` in Lifeloop Sidecar's source folder. If it is installed but not on" +
      " the PATH, give its path as the option `command`";
  }
  return new NoReply(`cannot start the sidecar: ${reason}`, { cause });
}
