"""Files, folders and locks. The POSIX file documents each name, and the Windows one how it differs.

A descriptor is an `int` on both, which `os.read`, `os.write` and `os.close` take, in binary.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.files import (
        OpenFolder,
        allow_open_files,
        copy_mode,
        is_safe_name,
        name_on_disk,
        open_path,
        read_at,
        read_attribute,
        remove_file,
        rename_path,
        start_sync,
        status_of,
        sync,
        try_lock,
        unlock,
        write_attribute,
    )
else:
    from lifeloop.system.posix.files import (
        OpenFolder,
        allow_open_files,
        copy_mode,
        is_safe_name,
        name_on_disk,
        open_path,
        read_at,
        read_attribute,
        remove_file,
        rename_path,
        start_sync,
        status_of,
        sync,
        try_lock,
        unlock,
        write_attribute,
    )

__all__ = [
    "OpenFolder",
    "allow_open_files",
    "copy_mode",
    "is_safe_name",
    "name_on_disk",
    "open_path",
    "read_at",
    "read_attribute",
    "remove_file",
    "rename_path",
    "start_sync",
    "status_of",
    "sync",
    "try_lock",
    "unlock",
    "write_attribute",
]
