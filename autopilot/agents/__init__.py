"""Coding agents: one adapter for each CLI, and the choice of an agent for each role."""
