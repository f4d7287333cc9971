"""Lists, look-ups and snapshots. Nothing here writes."""
