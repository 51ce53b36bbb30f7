"""Paths in the one spelling that the rest of Lifeloop joins, compares and stores.

That spelling parts names with `/` on every platform, and gives a drive in upper case: `C:/work/a`.
Each function is its namesake in `os.path`, with its result so spelled. Besides:

- `spelled` respells a path that came from outside, and changes nothing else.
- `is_link` is true of a symlink, and of a junction.
- `realpath` also gives each name in the letter case that the disk has.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.paths import (
        abspath,
        expanduser,
        is_link,
        join_path,
        normpath,
        realpath,
        relpath,
        spelled,
    )

    HOME_VARIABLE = "USERPROFILE"
else:
    from os.path import abspath, expanduser, normpath, realpath, relpath
    from os.path import islink as is_link
    from os.path import join as join_path

    spelled = str
    HOME_VARIABLE = "HOME"

__all__ = [
    "HOME_VARIABLE",
    "abspath",
    "expanduser",
    "is_link",
    "join_path",
    "normpath",
    "realpath",
    "relpath",
    "spelled",
]
