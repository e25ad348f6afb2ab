"""Soft Actor-Critic, with a tuned temperature."""
