"""How much one PR may add. docs/limits.md gives the reasons."""

MB = 1_000_000

MAX_FILE_BYTES = 50 * MB
MAX_GROWTH_BYTES = 1 * MB  # by which an edit may grow a file that is then over that limit
MAX_DIFF_BYTES = 200 * MB
MAX_NEW_FILES = 50_000


def show_size(size: int) -> str:
    return f"{size / MB:,.1f}".removesuffix(".0") + " MB"
