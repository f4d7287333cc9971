"""What verifying, copying and purging did."""

from registry.domain.custody import Export, Purge, Restoration, Verification
from registry.domain.words import count
from registry.text.layout import page, paragraph, section

_MOST_SHOWN = 100
_EXPORTS = {"copy": "a copy", "summaries": "study-level summaries", "synthesis": "one synthesis"}


def verification(result: Verification) -> str:
    faults = [str(fault) for fault in result.faults[:_MOST_SHOWN]]
    if hidden := len(result.faults) - len(faults):
        faults.append(f"... and {hidden:,} more: --json lists them all.")
    checked = (
        f"{count(result.records, 'record')} and {count(result.results, 'result')}, up to audit "
        f"entry {result.entries}; {result.replayed:,} replayed"
    )
    if result.not_replayable:
        checked += f", {result.not_replayable:,} not replayable (purged rows, or other methods)"
    return page(
        section(f"NOT VERIFIED: {count(len(result.faults), 'fault')}", faults),
        [f"{'Verified' if result.ok else 'Checked'} {checked}.", f"Head: {result.head}"],
    )


def purge(result: Purge) -> str:
    removed = f"{count(result.samples, 'row')} in {count(result.sets, 'prediction set')}"
    done = f"Purged {result.study}: {removed}. Its stored results stay current and poolable."
    return page(
        [done if result.sets else f"{result.study} has no participant rows to purge."],
        ["NOT FINISHED: see the notes."] if result.rows_remain else [],
        section("Notes", result.notes),
    )


def export(result: Export) -> str:
    return page(
        [f"Wrote {_EXPORTS[result.kind]} to {result.path} ({count(len(result.files), 'file')})."],
        *(paragraph(note, "") for note in result.notes),
        [f"Head: {result.head}"],
    )


def restoration(result: Restoration) -> str:
    purged = (
        f"The copy had no participant rows, so a last entry marks "
        f"{count(result.purged_sets, 'prediction set')} as purged."
    )
    return page(
        [f"Restored {result.database} up to audit entry {result.entries}. Its hashes verify."],
        [purged] if result.purged_sets else [],
        [f"Head: {result.head}"],
    )
