"""The I/O of each step of a PR. A step reads its record and returns outcomes."""
