"""Registering, correcting and retracting records."""
