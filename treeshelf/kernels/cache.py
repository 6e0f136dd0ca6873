"""Keep compiled kernels on disk, one file for each kernel and each set of argument types.

A file's name is a hash of all that went into it, so a stale file is never found.
A cache only saves time: if a file cannot be read or written, the kernel does without.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from treeshelf.kernels.fingerprint import code_fingerprint

CHECKSUM_BYTES = 32


def cache_folders() -> Iterator[Path]:
    """Where compiled kernels may be, as far as the first folder that can be written to."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    folders = [Path(chosen, "treeshelf")] if chosen else []
    folders.append(Path(__file__).with_name("__pycache__"))
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if users.is_absolute():  # it is not for a user who has no home
        folders.append(users / "treeshelf")
    for folder in folders:
        yield folder
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return


def file_name(kernel: Any, variant: str) -> str:
    """`variant` describes what else the machine code depends on, such as the arguments' types."""
    return f"{_prefix(kernel)}-{_digest(variant)}.nbc"


def may_be_cached(kernel: Any) -> bool:
    """Whether any variant of the kernel has a file. Unlike the exact name, this needs no Numba."""
    with suppress(OSError):
        return any(any(folder.glob(f"{_prefix(kernel)}-*.nbc")) for folder in cache_folders())
    return False


def read(name: str) -> bytes | None:
    """A file's payload, unless the file is absent or damaged."""
    for folder in cache_folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            payload = content[CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == content[:CHECKSUM_BYTES]:
                return payload
    return None


def write(name: str, payload: bytes) -> None:
    """Write under another name first, so that no other process can read half a file."""
    *_, folder = cache_folders()
    draft = folder / f"{uuid4().hex}.tmp"
    try:
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        draft.replace(folder / name)
    except OSError:
        with suppress(OSError):
            draft.unlink()


def seconds_in_python(kernel: Any) -> int:
    """How long processes have run the kernel as Python: its tally has a byte for each second."""
    with suppress(OSError):
        return _tally(kernel).stat().st_size
    return 0


def add_seconds_in_python(kernel: Any, seconds: int) -> None:
    """Appending needs no lock, and leaves nothing that could be misread."""
    with suppress(OSError), _tally(kernel).open("ab") as tally:
        tally.write(b"." * seconds)


def clear_seconds_in_python(kernel: Any) -> None:
    with suppress(OSError):
        _tally(kernel).unlink()


def _tally(kernel: Any) -> Path:
    *_, folder = cache_folders()
    return folder / f"{_prefix(kernel)}.seconds"


@cache
def _prefix(kernel: Any) -> str:
    code = f"{code_fingerprint(kernel)} {sys.implementation.cache_tag}"
    return f"{kernel.__name__}-{_digest(code)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
