"""Settings, and what every file that people write is read with: text, YAML, Markdown, paths."""
