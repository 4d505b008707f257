"""Sees the todo delivered: accepts it on the base, and amends a plan that falls short."""
