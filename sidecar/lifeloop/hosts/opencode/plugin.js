// Lifeloop's plugin for OpenCode. `lifeloop setup opencode` writes this file, and replaces it.
//
// It passes a session's events to the hook command, and puts the brief into every request.
// Where Lifeloop is not installed, it does nothing.
import { execFile } from "node:child_process"

// prettier-ignore
const HOOK_COMMAND = ["lifeloop", "hook", "--host", "opencode"]
const DEADLINE_MS = 10_000
const ACTIVITY_MS = 15_000
const OUR_TOOLS = "lifeloop_"
const IS_SCRIPTED = process.argv[2] === "run"

// The user's copy of this plugin and a project's get the same client. The last one loaded acts.
const actingCopies = (globalThis[Symbol.for("lifeloop.actingCopies")] ??= new WeakMap())

/** The hook's reply, or undefined if it failed, ran out of time, or is not installed. */
function runHook(payload) {
  return new Promise((resolve, reject) => {
    const [program, ...args] = HOOK_COMMAND
    const deadline = setTimeout(() => {
      hook.kill("SIGKILL")
      resolve()
    }, DEADLINE_MS)
    const hook = execFile(program, args, { cwd: payload.cwd }, (error, stdout) => {
      clearTimeout(deadline)
      error ? reject(error) : resolve(stdout || "{}")
    })
    hook.stdin.on("error", () => {}) // It may end before it has read all.
    hook.stdin.end(JSON.stringify(payload))
  })
    .then(JSON.parse)
    .catch(() => undefined)
}

/** What a request to OpenCode gives, or undefined if it fails or runs out of time. */
function withDeadline(request) {
  let deadline
  const expiry = new Promise((resolve) => (deadline = setTimeout(resolve, DEADLINE_MS)))
  return Promise.race([request, expiry])
    .catch(() => undefined)
    .finally(() => clearTimeout(deadline))
}

/** The words that the user typed, without the quotes that `opencode run` puts around them. */
function typedWords(parts) {
  const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
  const text = typed.map((part) => part.text).join("\n")
  return process.argv.find((word) => text === `"${word.replaceAll('"', '\\"')}"`) ?? text
}

export const Lifeloop = async ({ client, directory }) => {
  const sessions = new Map()
  const callStarts = new Map()

  function remember(id, parentID, source) {
    if (!sessions.has(id)) sessions.set(id, { id, parentID, source })
    return sessions.get(id)
  }

  /** What we know of a session. One that we did not see being created was resumed. */
  async function sessionOf(id) {
    if (sessions.has(id)) return sessions.get(id)
    const found = await withDeadline(client.session.get({ path: { id } }))
    return remember(id, found?.data?.parentID, "resume")
  }

  async function rootOf(session) {
    return session.parentID ? rootOf(await sessionOf(session.parentID)) : session
  }

  // Fields are picked one by one, since some of OpenCode's inputs hold the provider's API key.
  async function send(name, session, fields = {}) {
    session.lastSentMs = Date.now()
    return runHook({
      host: "opencode",
      hook_event_name: name,
      cwd: directory,
      session_id: (await rootOf(session)).id,
      is_scripted: IS_SCRIPTED,
      agent_id: session.parentID ? session.id : undefined,
      ...fields,
    })
  }

  /** The reply that holds the brief, or a sub-agent's requirements. It is asked once a context. */
  function briefOf(session) {
    const name = session.parentID ? "subagent.start" : "session.start"
    return (session.brief ??= send(name, session, { source: session.source }).then(announce))
  }

  /** Shows the person the reply's line, if there is a screen. Nothing waits for that. */
  function announce(reply) {
    const message = reply?.systemMessage
    if (message) client.tui?.showToast({ body: { message, variant: "info" } }).catch(() => {})
    return reply
  }

  /** Nothing can refuse a stop, so the agent is sent back with a prompt. */
  async function stop(session) {
    if (session.parentID || !session.turn) return
    const { agent, model, wasSentBack } = session.turn
    const reply = await send("session.idle", session, { stop_hook_active: wasSentBack })
    if (reply?.decision !== "block") return
    session.turn = { agent, model, wasSentBack: true }
    const parts = [{ type: "text", text: reply.reason, synthetic: true }]
    const body = { agent, model, parts }
    await withDeadline(client.session.promptAsync({ path: { id: session.id }, body }))
  }

  const hooks = {
    async event({ event: { type, properties } }) {
      if (type === "session.created") {
        remember(properties.info.id, properties.info.parentID, "startup")
      }
      const id = properties?.sessionID
      const session = sessions.get(id) ?? (type === "message.removed" && (await sessionOf(id)))
      if (!session) return
      // What `/undo` took back is deleted, oldest first, just before the next prompt.
      if (type === "message.removed") session.rewoundTo ??= properties.messageID
      if (type === "session.compacted") session.brief = undefined
      // An agent that the user has interrupted is not sent back.
      if (type === "session.error" && properties.error?.name === "MessageAbortedError") {
        session.turn = undefined
      }
      if (type === "session.idle") await stop(session)
    },

    // The message that follows holds the command's whole template.
    async "command.execute.before"({ sessionID, command, arguments: words }) {
      const session = await sessionOf(sessionID)
      session.command = `/${command} ${words ?? ""}`.trim()
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await sessionOf(sessionID)
      const { command, rewoundTo } = session
      session.command = session.rewoundTo = undefined
      const prompt = command ?? typedWords(parts)
      if (session.parentID || !prompt) return
      session.turn = { agent: message.agent, model: message.model, wasSentBack: false }
      if (!(await session.brief)) session.brief = undefined // A failed hook gets another try.
      await briefOf(session) // First, so that it does not repeat this prompt.
      await send("chat.message", session, {
        prompt,
        message_id: message.id,
        created_ms: message.time?.created,
        rewound_to: rewoundTo,
      })
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const reply = sessionID && (await briefOf(await sessionOf(sessionID)))
      const brief = reply?.hookSpecificOutput?.additionalContext
      if (brief) system.push(brief)
    },

    async "experimental.session.compacting"({ sessionID }) {
      const session = await sessionOf(sessionID)
      Object.assign(session, { source: "compact", brief: undefined })
      if (!session.parentID) await send("session.compacting", session)
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (tool === "bash") callStarts.set(callID, Date.now())
      if (!tool.startsWith(OUR_TOOLS)) return
      const call = { tool_name: tool, tool_input: args }
      await send("tool.execute.before", await sessionOf(sessionID), call)
    },

    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      if (tool !== "bash" && tool !== "todowrite") {
        // Of any other tool it is enough to know that the agent is at work, which keeps its leases.
        const session = await sessionOf(sessionID)
        if (Date.now() - session.lastSentMs < ACTIVITY_MS) return
        return void (await send("tool.execute.after", session, { tool_name: tool }))
      }
      const startedMs = callStarts.get(callID)
      callStarts.delete(callID)
      await send("tool.execute.after", await sessionOf(sessionID), {
        tool_name: tool,
        tool_use_id: callID,
        tool_input: args,
        tool_response: { output: result?.output, exit: result?.metadata?.exit },
        duration_ms: startedMs && Date.now() - startedMs,
      })
    },

    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.LIFELOOP_SESSION_ID = (await rootOf(await sessionOf(sessionID))).id
    },

    async dispose() {
      const used = [...sessions.values()].filter((session) => session.brief && !session.parentID)
      await Promise.all(used.map((session) => send("dispose", session)))
    },
  }

  actingCopies.set(client, hooks)
  const ifActing = (hook) => async (input, output) => {
    if (actingCopies.get(client) === hooks) await hook(input, output)
  }
  return Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, ifActing(hook)]))
}
