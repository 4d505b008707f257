"""Shows on a PR or an issue what waits for a person, and takes their answer from a comment."""
