"""Plans: their files, the planner that writes them, and the workflow that runs them."""
