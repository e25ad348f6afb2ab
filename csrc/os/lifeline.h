// Ties a child's life to its parent's.
#pragma once

// Starts a thread that kills this process, and those it has started, once `parent` is gone. `fd`
// is the reading end of a pipe that the parent holds open. Returns 0 or an errno.
int pf_follow_parent(int parent, int fd);
