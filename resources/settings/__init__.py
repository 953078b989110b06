"""`ebbline.toml`: what it may hold, and how it is loaded."""
