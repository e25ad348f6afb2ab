"""Loads trained policies and plays them for a score."""
