"""A vector env as Gymnasium, Stable-Baselines3 and PettingZoo envs."""
