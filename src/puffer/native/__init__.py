"""The binding of the C in csrc/nn and csrc/rl."""
