"""The process that started us. When it ends, we get another parent."""

import os


class Host:
    def __init__(self) -> None:
        self._pid = os.getppid()

    def is_gone(self) -> bool:
        return os.getppid() != self._pid
