"""Proximal Policy Optimization, in C and in torch."""
