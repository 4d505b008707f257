"""The steps of a PR. A step reads its record, does the I/O, and returns outcomes."""
