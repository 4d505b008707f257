"""From a todo or a rough goal to a plan folder."""
