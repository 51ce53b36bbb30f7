// node mcp_client.js SDK MODE COMMAND...: one write and one refusal through an official client.
const [sdk, mode, command, ...args] = process.argv.slice(2);
const paths = sdk === "1" ? ["sdk/client/index.js", "sdk/client/stdio.js"] : ["client", "client/stdio"];
const [{ Client }, { StdioClientTransport }] = paths.map((path) => require(`@modelcontextprotocol/${path}`));

async function main() {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport({ command, args }));
  const { tools } = await client.listTools();
  await client.callTool({ name: "state_put", arguments: { key: "k", text: "Größe" } });
  const got = await client.callTool({ name: "state_get", arguments: { key: "k" } });
  const refused = await client.callTool({ name: "state_get", arguments: { key: "absent" } });
  const version = client.getNegotiatedProtocolVersion?.() ?? "";
  console.log(JSON.stringify([tools.length, got.content[0].text, refused.isError, version >= "2026-07-28"]));
  await client.close();
}

main();
