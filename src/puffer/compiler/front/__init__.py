"""Reads Python and runs it on types, which leaves the IR."""
