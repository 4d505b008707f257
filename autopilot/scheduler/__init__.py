"""The daemon and `tick`: they start runs that are due, and restart those that have stopped."""
