// npm install vscode-jsonrpc && node vscode.js
const { spawn } = require("node:child_process");
const rpc = require("vscode-jsonrpc/node");

function start() {
  const child = spawn("lifeloop", ["serve"], { stdio: ["pipe", "pipe", "inherit"] });
  const connection = rpc.createMessageConnection(child.stdout, child.stdin);
  connection.listen();
  return { child, connection };
}

async function main() {
  const entry = { thread: "chat-7", key: "draft" };
  const first = start();
  const blob = Buffer.from("half a thought").toString("base64");
  await first.connection.sendRequest("continuation.put", { ...entry, blob });
  first.child.kill("SIGKILL");

  const { child, connection } = start();
  const stored = await connection.sendRequest("continuation.get", entry);
  console.log(Buffer.from(stored.blob, "base64").toString());
  await connection
    .sendRequest("continuation.get", { ...entry, key: "absent" })
    .catch((refusal) => console.log(refusal.data.error));
  child.stdin.end();
}

main();
