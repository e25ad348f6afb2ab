"""The IR, its passes, and the way from it to a shared library."""
