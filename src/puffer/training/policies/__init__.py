"""Policies as they act: spaces, the MLP, normalisers and stacked frames. None needs torch."""
