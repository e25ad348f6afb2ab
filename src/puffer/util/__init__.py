"""Small helpers that know nothing of envs or training. None loads NumPy."""
