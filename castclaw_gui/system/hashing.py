"""The hash that names blobs and chains events."""

import hashlib
from functools import lru_cache
from pathlib import Path

CHUNK_BYTE_COUNT = 2**24
"""Each chunk waits twice for the GIL. With `hashlib.file_digest`'s small ones, hashing a model
beside a busy thread takes six times as long."""


def compute_sha256(content: bytes) -> str:
    """Return the SHA-256 of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def compute_file_sha256(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, which is read again only if it has changed."""
    status = path.stat()
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=24)
def _hash_file(path: Path, file_version: tuple[int, ...]) -> str:
    """Return the SHA-256 of the file at `path`. `file_version` is only part of the cache key."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTE_COUNT):
            digest.update(chunk)
    return digest.hexdigest()
