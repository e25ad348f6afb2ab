"""MuJoCo, called in the installed package's own library. Only an env that uses it imports this."""

from puffer.compiler.library.mujoco import functions, structs  # noqa: F401
