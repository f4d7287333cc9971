"""Lock a model: its identity is the hash of its content."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from registry.domain.catalogue import Catalogue
from registry.domain.errors import InvalidValue
from registry.domain.hashing import sha256
from registry.domain.names import fold
from registry.domain.records import Model

LARGEST_FILE_MB = 100


def read_files(model: Model, folder: Path) -> list[tuple[str, bytes]]:
    files = []
    for name in model.file:
        path = folder / name
        if not path.is_file():
            advice = "In a table, give its path from the table's own folder."
            raise InvalidValue(f"There is no file {path}. {advice}", "file")
        if not 0 < path.stat().st_size <= LARGEST_FILE_MB * 1e6:
            advice = "Give the model's code and parameter estimates."
            raise InvalidValue(f"{path} is empty or over {LARGEST_FILE_MB} MB. {advice}", "file")
        files.append((path.name, path.read_bytes()))
    return files


def locked(model: Model, files: list[tuple[str, bytes]], current: Model | None) -> Model:
    """The model with its hash. A correction that gives no content keeps what is locked."""
    contents = [content for _, content in files]
    contents += [model.specification.encode()] if model.specification else []
    if current and not contents:
        return replace(
            model, file=current.file, specification=current.specification, sha256=current.sha256
        )
    hashes = sorted({sha256(content) for content in contents})
    whole = hashes[0] if len(hashes) == 1 else sha256("\n".join(hashes).encode())
    return replace(model, file=tuple(name for name, _ in files), sha256=whole)


def with_earlier_cohorts(model: Model, before: Catalogue, after: Catalogue) -> Model:
    """The model with all the development data that it ever had, but those it is told to drop.

    `before` holds retracted models too, since one can come back, even under another name.
    """
    twins = [old for old in before.models if old.key == model.key or old.sha256 == model.sha256]
    # Each took over the cohorts of the one before it, so the latest has them all.
    earlier = max(twins, key=lambda old: (old.analyte == model.analyte, old.id), default=None)
    cohorts = set(model.developed_on)
    if earlier:
        cohorts |= set(earlier.developed_on)
        cohorts |= _inherited(earlier, before) - _inherited(model, after)
    dropped = set(map(fold, model.not_developed_on))
    kept = tuple(sorted(cohort for cohort in cohorts if fold(cohort) not in dropped))
    return replace(model, developed_on=kept, not_developed_on=())


def _inherited(model: Model, catalogue: Catalogue) -> set[str]:
    ancestors = catalogue.ancestry(model.parent) if model.parent else []
    return {cohort for ancestor in ancestors for cohort in ancestor.developed_on}


def faults(model: Model, catalogue: Catalogue) -> Iterator[InvalidValue]:
    """Against the other models, those of this import included."""
    first = catalogue.models_by_content[model.analyte, model.sha256]
    if first.name != model.name:
        yield InvalidValue(
            f"This content is already registered for {model.analyte} as '{first.name}'. Use that "
            "name: one model under two names would look like two.",
            "name",
        )
    if model.parent and catalogue.ancestry(model.name)[-1].parent == model.name:
        yield InvalidValue(f"{model.name} would be its own ancestor. Check the parents.", "parent")
