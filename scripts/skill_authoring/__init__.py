"""Rules that only the twelve shipped skills must keep, beyond `skills check --strict`."""
