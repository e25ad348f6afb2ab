"""The Ray backend. Importing it does not import Ray."""
