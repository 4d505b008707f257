"""Lifecycle hooks, for plans and playbooks alike. They listen to a run's transitions."""
