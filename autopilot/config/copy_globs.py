"""Finds the files that the `copy` setting names in the user's checkout."""

from pathlib import Path, PurePosixPath

from autopilot.core.settings import Settings


def copy_sources(settings: Settings, checkout: Path) -> list[str]:
    """The files and folders that exist, relative to the checkout and inside it."""
    if not settings.copied:
        return []
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    found = map(PurePosixPath, glob.glob(settings.copied, root_dir=checkout, flags=flags))
    return sorted(
        {
            str(p)
            for p in found
            if p.parts and not p.is_absolute() and not {"..", ".git"} & {*p.parts}
        }
    )
