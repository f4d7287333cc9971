"""Keep Ctrl-C from coming between a commit and the report of it.

A program that installs `handle` has a signal put off from the start of a commit until it takes up
other work or ends. A second signal is never put off.
"""

from dataclasses import dataclass


@dataclass
class Interrupts:
    has_committed: bool = False
    _is_holding: bool = False
    _is_pending: bool = False

    def handle(self, *_: object) -> None:
        if self._is_pending or not self._is_holding:
            raise KeyboardInterrupt
        self._is_pending = True

    def hold(self, *_: object) -> None:
        self.has_committed = self._is_holding = True

    def release(self) -> None:
        self._is_holding = False
        if self._is_pending:
            self._is_pending = False
            raise KeyboardInterrupt


interrupts = Interrupts()
