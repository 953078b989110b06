"""Keeping raw ids out of the lake, and taking a person out of it."""
