"""Bring a source's new rows into the lake, once."""
