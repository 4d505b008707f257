"""The tests of shop."""
