"""The person at the keyboard."""

import getpass
import re

from lifeloop_protocol.errors import InvalidParams


def user_name() -> str:
    """The login name, in a form that can be an operator's id."""
    try:
        return re.sub(r"[^A-Za-z0-9._-]|^\.", "_", getpass.getuser())[:64]
    except (KeyError, OSError):
        raise InvalidParams("You have no login name; give one", field="operator_id") from None
