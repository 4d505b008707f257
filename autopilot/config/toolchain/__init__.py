"""Guesses how a repository is set up and tested: from its CI, or else from its project files."""

from autopilot.config.toolchain.guess import guess_toolchain

__all__ = ["guess_toolchain"]
