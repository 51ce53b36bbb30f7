// Asks two questions through the Vercel AI SDK, and prints the text that each one streamed.
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const model = createOpenAI().responses("mock");
const tools = {
  tide: tool({
    description: "When the tide is high in a port",
    inputSchema: z.object({ port: z.string() }),
    execute: async ({ port }) => `06:00 in ${port}`,
  }),
};

const messages = [];
for (const content of ["When is high tide in Brest?", "Thanks"]) {
  messages.push({ role: "user", content });
  const result = streamText({ model, tools, messages, stopWhen: stepCountIs(3) });
  let text = "";
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.text;
  }
  console.log(text);
  messages.push(...(await result.responseMessages));
}
