-- nvim --clean --headless -c "luafile neovim.lua" -c quit
local rpc = require("vim.lsp.rpc")

local function start()
  if vim.fn.has("nvim-0.10") == 1 then
    return rpc.start({ "lifeloop", "serve" }, {})
  end
  return rpc.start("lifeloop", { "serve" }, {})
end

local function call(sidecar, method, params)
  local reply
  sidecar.request(method, params, function(refusal, result)
    reply = { refusal = refusal, result = result }
  end)
  assert(vim.wait(20000, function() return reply ~= nil end), "no reply")
  return reply.result, reply.refusal
end

-- "half a thought" in base64. Neovim 0.10 and newer have vim.base64 for this.
local blob = "aGFsZiBhIHRob3VnaHQ="
local first = start()
local pid = call(first, "sidecar.info").pid
call(first, "continuation.put", { thread = "chat-7", key = "draft", blob = blob })
vim.loop.kill(pid, "sigkill")

local second = start()
local stored = call(second, "continuation.get", { thread = "chat-7", key = "draft" })
local _, refusal = call(second, "continuation.get", { thread = "chat-7", key = "absent" })
io.stdout:write(stored.blob, "\n", refusal.data.error, "\n")
