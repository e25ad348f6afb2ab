"""Emulation: Gymnasium and PettingZoo envs, with any spaces, behind flat rows."""

from puffer.emulation.wrappers import GymnasiumPufferEnv, PettingZooPufferEnv

__all__ = ["GymnasiumPufferEnv", "PettingZooPufferEnv"]
