"""Agent Skills: checking them, measuring how they route, and installing the twelve that ship."""
