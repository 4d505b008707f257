"""Reading a PR's Markdown spec: the files that it claims, and its acceptance criteria."""
