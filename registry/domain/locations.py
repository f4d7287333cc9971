"""Keep a database's password out of messages and of file names."""

import os
import re
from pathlib import Path

from registry.domain.errors import InvalidValue

_URL = re.compile(r"(?is)password\s*=|^\w{2,}:/|^postgres[\w+]*(:|/.*:)|^(?![a-z]:[/\\]).*:.*@")
MISPLACED_URL = (
    "A URL was given where none belongs, or is mistyped. A database's goes in --db or PKREG_DB, "
    "as postgresql://user@host/name. Anything else must be a file or folder on this machine."
)


def local_path(given: str | os.PathLike[str]) -> Path:
    """Refuses, without quoting it, a path whose new part could be a URL, even a mistyped one."""
    path = Path(given)
    existing = next(filter(os.path.exists, (path, *path.parents)), path.anchor)
    if _URL.search(str(path.relative_to(existing))):
        raise InvalidValue(MISPLACED_URL)
    return path
