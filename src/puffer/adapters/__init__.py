"""Made envs as Gymnasium, Stable-Baselines3 and PettingZoo envs."""
