// VS Code's own JSON-RPC library, unmodified, as a host with no client of ours would use it.
const { spawn } = require("node:child_process");
const rpc = require("vscode-jsonrpc/node");

async function main() {
  const child = spawn("lifeloop", ["serve"], { stdio: ["pipe", "pipe", "inherit"] });
  const connection = rpc.createMessageConnection(child.stdout, child.stdin);
  connection.listen();
  const entry = { thread: "chat-7", key: "draft" };
  await connection.sendRequest("continuation.put", { ...entry, blob: btoa("half a thought") });
  console.log(atob((await connection.sendRequest("continuation.get", entry)).blob));
  await connection
    .sendRequest("continuation.get", { ...entry, key: "absent" })
    .catch((refusal) => console.log(refusal.data.error));
  child.stdin.end();
}

main();
