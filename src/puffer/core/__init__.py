"""The batch, and what every engine that fills one has in common."""
