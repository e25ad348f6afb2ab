"""Writes a policy's deterministic actions, normaliser included, in forms that need no Puffer."""
