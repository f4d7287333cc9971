"""Each format of file to a raw table. Nothing here knows what a cell means."""
