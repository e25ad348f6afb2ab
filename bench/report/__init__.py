"""Turns figures into the tables and charts of a Markdown page."""
