"""The first released schema.

A new warehouse is created from `schema.py` and stamped with the latest revision. Each later
revision alters an existing one to match.
"""

revision = "1"
down_revision = None


def upgrade() -> None:
    """No warehouse is older than this."""
