"""Deep Q-learning, with double Q-learning, n-step returns and action masks."""
