"""Plans that come from an issue: which of its text counts, and what is reported back."""
