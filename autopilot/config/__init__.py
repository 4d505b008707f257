"""Settings, and the readers for files that people write: text, YAML, Markdown and paths."""
