"""Keeping a registry for years: upgrading, verifying, copying and purging it."""
