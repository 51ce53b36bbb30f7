"""Put a blob, kill the sidecar, and get the blob back from a new one."""

import os
import tempfile

from lifeloop.client import Client
from lifeloop_protocol.sidecar import INFO, GetInfo

with tempfile.TemporaryDirectory() as state_dir:
    with Client(state_dir) as first:
        first.put("chat-7", "draft", b"half a thought")
        os.kill(first.call(INFO, GetInfo()).pid, 9)  # SIGKILL, which Windows has no name for.
        print("stored a draft, then killed the sidecar with SIGKILL")
    with Client(state_dir) as second:
        print("a new sidecar reads:", second.get("chat-7", "draft").blob.decode())
