"""An export's folder: it appears whole, with a manifest of checksums, or not at all."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from registry.bundled import __version__
from registry.domain.errors import RegistryError
from registry.domain.locations import local_path
from registry.domain.outcomes import Export, ExportKind
from registry.store import audit
from registry.store.database import Connection
from registry.store.interrupts import interrupts
from registry.store.schema import REVISION

MANIFEST = "manifest.json"


class Folder:
    """A draft under a hidden name, which takes its place if it is finished without error."""

    def __init__(self, path: Path, with_rows: bool = False) -> None:
        if os.path.lexists(local_path(path)):
            raise RegistryError(f"{path} exists, and an export never overwrites. Name a new one.")
        self._path, self._with_rows = path, with_rows
        self._draft = path.with_name(f".{path.name}.unfinished-{secrets.token_hex(4)}")
        self._checksums: dict[str, str] = {}

    def __enter__(self) -> "Folder":
        self._draft.mkdir(0o700 if self._with_rows else 0o777, parents=True)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error and MANIFEST in self._checksums:
                interrupts.hold()
                self._draft.rename(self._path)
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)

    @contextmanager
    def file(self, name: str) -> Iterator[TextIO]:
        """A text file; its `buffer` takes bytes."""
        path = self._draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600 if self._with_rows else 0o666)
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        self._checksums[name] = checksum(path)

    def finish(
        self,
        connection: Connection,
        kind: ExportKind,
        notes: list[str],
        more: dict[str, Any] | None = None,
    ) -> Export:
        last = audit.head(connection)
        head, files = last.hash if last else "", dict(self._checksums)
        about = {"kind": kind, "format": REVISION, "head": head, "with_rows": self._with_rows}
        with self.file(MANIFEST) as file:
            whole = {"pk-registry": __version__, **about, "files": files, **(more or {})}
            print(json.dumps(whole, indent=2), file=file)
        return Export(
            path=str(self._path),
            kind=kind,
            head=head,
            with_rows=self._with_rows,
            files=tuple(self._checksums),
            notes=tuple(notes),
        )


def manifest(path: Path) -> dict[str, Any]:
    """Empty, unless this is a folder that an export wrote."""
    try:
        found = json.loads((path / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return found if isinstance(found, dict) and "pk-registry" in found else {}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
