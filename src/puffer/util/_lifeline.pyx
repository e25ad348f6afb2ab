"""Ties this process's life to its parent's. The thread that watches is in csrc/os."""

import os


cdef extern from "os/lifeline.h":
    int pf_follow_parent(int parent, int fd)


def follow_parent(int parent, int fd):
    """From now on, die when process `parent` does or closes the other end of pipe `fd`."""
    error = pf_follow_parent(parent, fd)
    if error:
        raise OSError(error, os.strerror(error))
