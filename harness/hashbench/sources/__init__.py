"""Turning original files, official or a user's own, into collections."""
