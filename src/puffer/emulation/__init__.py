"""Emulation: Gymnasium and PettingZoo envs, with any spaces, behind flat rows."""

__all__: list[str] = []
