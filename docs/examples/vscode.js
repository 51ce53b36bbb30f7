// In a project that has installed the package in protocol/typescript: node vscode.js
const { Client, Refusal } = require("lifeloop-sidecar");

async function main() {
  // An extension makes its client in `activate`, and closes it in `deactivate`.
  const client = new Client({ command: ["lifeloop"] });
  await client.put("chat-7", "draft", Buffer.from("half a thought"));

  const { pid } = await client.call("sidecar.info");
  process.kill(pid, "SIGKILL");

  const { blob } = await client.get("chat-7", "draft"); // From a new sidecar.
  console.log(Buffer.from(blob).toString());
  try {
    await client.get("chat-7", "absent");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    console.log(error.error);
  }
  await client.close();
}

main();
