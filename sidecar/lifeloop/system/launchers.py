"""The scripts under the home folder through which a host's commands reach Lifeloop.

- `USUAL_FORM` is the program with which `setup` begins those commands, and `FORMS` all that can
  work here.
- `sign_of_installation` is a file that goes when this Lifeloop is uninstalled.
- `launcher_texts` gives each script by its name. It takes the scripts' folder as `sh` spells it,
  each host's variable for its start folder, and the installations to try, the newest first.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.launchers import (
        FORMS,
        USUAL_FORM,
        launcher_texts,
        sign_of_installation,
    )
else:
    from lifeloop.system.posix.launchers import (
        FORMS,
        USUAL_FORM,
        launcher_texts,
        sign_of_installation,
    )

__all__ = ["FORMS", "USUAL_FORM", "launcher_texts", "sign_of_installation"]
