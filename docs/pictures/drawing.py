"""What the scripts that draw the screens share: a scratch project, and a self-contained picture."""

import os
import re
import subprocess  # noqa: TID251 (The ban is for the product, and this script only drives it.)
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import chdir
from pathlib import Path

import anyio
from textual.pilot import Pilot


def lifeloop(*arguments: str) -> str:
    command = [sys.executable, "-m", "lifeloop", *arguments]
    return subprocess.check_output(command, text=True, timeout=60).strip()


async def picture_showing(word: str, pilot: Pilot[None], title: str = "") -> str:
    with anyio.fail_after(30):
        while word not in pilot.app.export_screenshot():
            await pilot.pause(0.05)
    return pilot.app.export_screenshot(title=title)


def self_contained(svg: str) -> str:
    """Without its web font, so that showing it fetches nothing, and without its indentation."""
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    svg = svg.replace("font-family: arial", "font-family: DejaVu Sans, Arial, sans-serif")
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


def draw(name: str, fill: Callable[[], None], screenshot: Callable[[], Awaitable[str]]) -> None:
    """Fill a scratch project, and save its picture: as NAME.svg here, or as the first argument."""
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name(f"{name}.svg")
    for variable in [each for each in os.environ if each.startswith(("LIFELOOP_", "NO_COLOR"))]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LIFELOOP_STATE_DIR"] = str(Path(scratch, "state"))
        project = Path(scratch, "tides")
        (project / ".git").mkdir(parents=True)
        with chdir(project):
            fill()
            svg = anyio.run(screenshot)
    target.write_text(self_contained(svg), encoding="utf-8")
