"""Twin Delayed DDPG, of which DDPG is a setting."""
