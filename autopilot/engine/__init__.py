"""The loop that runs any workflow, its context, and the merge queue."""
