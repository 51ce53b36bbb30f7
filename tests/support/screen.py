"""Reads a screen as a person would: under Textual's pilot, or on a pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
import time
from contextlib import suppress
from xml.etree import ElementTree

import pyte

from support.doors import LIFELOOP

LEAVES_THE_SCREEN = b"\x1b[?1049l"


def words_in(picture):
    texts = ElementTree.parse(picture).iterfind(".//{*}text")
    return " ".join(text.text or "" for text in texts).split()


class Person:
    def __init__(self, pilot):
        self.pilot, self.press = pilot, pilot.press

    @property
    def lines(self):
        return [strip.text for strip in self.pilot.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def sees(self, words):
        await self.waits_until(lambda: words in self.text)

    async def waits_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"the screen stayed at:\n{self.text}"
            await self.pilot.pause(0.01)

    async def enters(self, key, text=""):
        await self.press(key, *text, "enter")


class Terminal:
    def __init__(self, *arguments, command="board", columns=80, rows=24, cwd=None, **variables):
        self.screen = pyte.Screen(columns, rows)
        self.received = b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [LIFELOOP, command, *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | variables,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def text(self):
        return "\n".join(
            "".join(row[column].data for column in range(self.screen.columns)).rstrip()
            for row in map(self.screen.buffer.__getitem__, range(self.screen.lines))
        )

    def read(self, wait_s):
        """Take in what has been written, waiting at most this long for it."""
        if select.select([self._ours], [], [], wait_s)[0]:
            with suppress(OSError):  # Linux ends a terminal's output with EIO.
                data = os.read(self._ours, 65536)
                self.received += data
                self._stream.feed(data)

    def wait_until(self, condition, wait_s=30):
        deadline = time.monotonic() + wait_s
        while not condition():
            assert time.monotonic() < deadline, f"the screen stayed at:\n{self.text}"
            self.read(0.01)

    def wait_for(self, words):
        self.wait_until(lambda: words in self.text)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def exit_status(self):
        self.wait_until(lambda: self.process.poll() is not None)
        self.read(0)
        return self.process.returncode
