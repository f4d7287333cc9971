"""The release's number, and the folders that ship with it: in a wheel, inside the package."""

from pathlib import Path

__version__ = "0.1.0"

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

MIGRATIONS = _ROOT / "migrations"
SEEDS = _ROOT / "seeds"
BUILT_IN = SEEDS / "built-in"
