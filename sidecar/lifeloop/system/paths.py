"""Paths in the one spelling that the rest of Lifeloop joins, compares and stores.

That spelling parts names with `/` on every platform, and gives a drive in upper case: `C:/work/a`.
Each function is its namesake in `os.path`, with its result so spelled. Besides:

- `spelled` respells a path that came from outside, and changes nothing else.
- `is_link` is true of a symlink, and of a junction.
- `realpath` also gives each name in the letter case that the disk has.
"""

import os
import sys

if sys.platform == "win32":
    from lifeloop.system.windows.paths import *  # noqa: F403
else:
    abspath = os.path.abspath
    expanduser = os.path.expanduser
    is_link = os.path.islink
    join_path = os.path.join
    normpath = os.path.normpath
    realpath = os.path.realpath
    relpath = os.path.relpath
    spelled = str

HOME_VARIABLE = "USERPROFILE" if sys.platform == "win32" else "HOME"
