"""A sidecar's process and the bytes on its pipes, for tests of framing, bad input and endings.

This is no client: it matches no ids, and knows nothing of results and errors.
"""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path


class RawProcess:
    def __init__(self, command, headers=False, **options):
        self.headers = headers
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, **pipes | options)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def frame(self, message):
        body = message if isinstance(message, bytes) else json.dumps(message, default=str).encode()
        if self.headers:
            return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
        return body + b"\n"

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, *messages):
        self.write(b"".join(map(self.frame, messages)))

    def receive_bytes(self):
        """The next frame's payload."""
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        if not self.headers:
            return line
        assert self.process.stdout.readline() == b"\r\n"
        return self.process.stdout.read(int(re.fullmatch(rb"Content-Length: (\d+)\r\n", line)[1]))

    def receive(self):
        return json.loads(self.receive_bytes())

    def exchange(self, message):
        self.send(message)
        return self.receive()

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def finish(self):
        """End the input, and give the exit status."""
        self.process.stdin.close()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        with suppress(BrokenPipeError), self.process:  # Closes the pipes, and waits.
            pass
