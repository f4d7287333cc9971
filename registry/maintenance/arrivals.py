"""Tell the folders that another registry exported from other input."""

from collections.abc import Iterable
from pathlib import Path

from registry.domain.errors import RegistryError
from registry.importing.sites import Site
from registry.maintenance.copies import is_copy
from registry.maintenance.folder import manifest


def sites_among(paths: Iterable[Path]) -> list[Site]:
    """The folders of summaries that these paths name, or lie in. A whole copy is refused."""
    sites = {}
    for path in paths:
        if is_copy(path):
            raise RegistryError(
                f"{path} is a copy of a whole registry, with its history. It loads only whole, "
                f"with no options, where nothing is registered yet: pkreg --db NEW restore {path}"
            )
        folder = path if path.is_dir() else path.parent
        if (about := manifest(folder)).get("kind") == "summaries":
            sites[folder] = Site(folder, about.get("site"), about.get("retractions", {}))
    return list(sites.values())
