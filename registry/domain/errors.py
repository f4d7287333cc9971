"""What can go wrong, in words that a user can act on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_PASSWORD = re.compile(
    r"(?i)(//[^\s/:]*:)[^\s/]+(?=@)|(postg\S{0,99}?:(?!//))\S+(?=@)|(password=)[^\s&]+"
)


def without_passwords(text: str) -> str:
    """With *** for the password of any URL in it, even a mistyped one."""
    return _PASSWORD.sub(r"\1\2\3***", text)


class RegistryError(Exception):
    """A failure whose message is the whole explanation."""

    def __str__(self) -> str:
        return without_passwords(super().__str__())


class InvalidValue(RegistryError, ValueError):
    """One value cannot be used. The message says why, and what would do instead."""

    def __init__(self, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Problem:
    """A fault in the input, with its place. The message ends in a remedy."""

    message: str
    file: str | None = None
    row: int | None = None
    column: str | None = None

    @property
    def place(self) -> str:
        row = None if self.row is None else f"row {self.row}"
        column = self.column and f"column {self.column}"
        return ", ".join(filter(None, (self.file, row, column)))

    def __str__(self) -> str:
        return without_passwords(f"{self.place}: {self.message}" if self.place else self.message)


class InvalidInput(RegistryError, ValueError):
    """Every problem of an import, none of which was stored."""

    SHOWN = 200

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = [f"  {problem}" for problem in self.problems[: self.SHOWN]]
        if hidden := len(self.problems) - len(lines):
            lines.append(f"  ... and {hidden:,} more.")
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems):,} problems"
        return "\n".join([f"Nothing was stored. The input has {count}:", *lines])
