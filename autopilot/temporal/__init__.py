"""Runs jobs on other machines, through Temporal."""
