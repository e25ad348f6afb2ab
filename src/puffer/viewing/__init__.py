"""Shows envs being played: in a video file, or in a window that takes keys."""
