"""Whether a file lock is held. Free of asyncio, which `status` cannot afford to import."""

import fcntl
from pathlib import Path


def is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
