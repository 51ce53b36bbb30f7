// Stands in for OpenCode: loads plugins, calls their hooks step by step, and prints what they did.
import { readFileSync } from "node:fs"

const { plugins, directory, steps } = JSON.parse(readFileSync(0, "utf8"))
const prompts = []
const client = {
  session: {
    get: async ({ path }) => ({ data: { id: path.id } }),
    promptAsync: async (request) => void prompts.push(request),
  },
}

const loaded = []
for (const path of plugins) {
  for (const plugin of Object.values(await import(path))) {
    loaded.push(await plugin({ client, directory }))
  }
}
for (const { hook, event, input, output } of steps) {
  for (const hooks of loaded) {
    await (event ? hooks.event({ event }) : hooks[hook]?.(input, output))
  }
}
console.log(JSON.stringify({ outputs: steps.map((step) => step.output ?? null), prompts }))
