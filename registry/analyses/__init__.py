"""The kinds of analysis, and the runner that keeps their results current."""
