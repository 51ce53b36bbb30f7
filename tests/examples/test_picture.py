"""The README's picture of the board, and the script that draws it."""

import re
import subprocess
import sys
from xml.etree import ElementTree

from support.needs import REPOSITORY

PICTURES = REPOSITORY / "docs/pictures"


def words_in(picture):
    texts = ElementTree.parse(picture).iterfind(".//{*}text")
    return " ".join(text.text or "" for text in texts).split()


def test_the_picture_shows_todays_screen(tmp_path):
    drawn = tmp_path / "board.svg"
    subprocess.run([sys.executable, PICTURES / "draw_board.py", drawn], check=True, timeout=120)
    assert "Metres" in words_in(drawn)
    assert words_in(drawn) == words_in(PICTURES / "board.svg"), "run docs/pictures/draw_board.py"


def test_the_picture_is_small_and_names_no_other_host_or_path():
    svg = (PICTURES / "board.svg").read_text(encoding="utf-8")
    assert len(svg) < 40_000
    assert re.findall(r'https?://[^"]+', svg) == ["http://www.w3.org/2000/svg"]
    assert [word for word in words_in(PICTURES / "board.svg") if word.startswith("/")] == []
