"""Gymnasium's wrapper of this name does what PufferLib's does."""

from gymnasium.wrappers import ClipAction

__all__ = ["ClipAction"]
