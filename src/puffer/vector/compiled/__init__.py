"""The backend for Python envs that have been compiled. Each keeps its Python twin."""
