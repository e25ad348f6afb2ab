"""Policies: their networks, and how they act. Only the folder `torch` needs torch."""
