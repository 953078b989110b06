"""The lake: fragments of the sources, their ledgers, and a Delta table for each result."""
