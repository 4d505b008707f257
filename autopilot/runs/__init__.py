"""A run as it is stored: its identity, options, state, control, inbox and report."""
