"""Running other programs, and the state that this process starts in."""
