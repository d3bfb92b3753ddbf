"""A file's bytes, unpacked within a limit, as text."""

import bz2
import codecs
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import Any

import webencodings

from informer_hf.tables.columns import list_names

MAX_UNPACKED_BYTES = 10**9
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_OPENERS, ".zip")
ENCODING_ADVICE = (
    "Name its encoding with encoding (--encoding): cp1252 for Western European Excel, cp1250 for Central European, "
    "cp1251 for Cyrillic, gbk for Chinese, cp932 for Japanese, or utf-16-le. Or save it as UTF-8."
)


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding: what a byte-order mark says, else `encoding`, else UTF-8."""
    name = encoding or "utf-8"
    try:
        text, used = webencodings.decode(_unpacked(path), webencodings.Encoding(name, codecs.lookup(name)), "strict")
    except LookupError as error:
        raise ValueError(f"There is no encoding {name!r}. {ENCODING_ADVICE}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} is not text in {encoding or error.encoding}. {ENCODING_ADVICE}") from error
    return text, used.name


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = f"{MAX_UNPACKED_BYTES / 10**9:g} GB"
        raise ValueError(f"It unpacks to more than the limit of {limit}. Pass it as plain text or as Parquet.")


def _unpacked(path: Path) -> bytes:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if len(names) != 1:
                raise ValueError(f"It holds {len(names)} files ({list_names(names, 5)}). Unpack the one to read.")
            size = archive.getinfo(names[0]).file_size
            check_unpacked_size(size)
            return archive.open(names[0]).read(size + 1)  # never more than it declared
    if suffix not in _OPENERS:
        return path.read_bytes()
    with _OPENERS[suffix](path) as source:
        raw = source.read(MAX_UNPACKED_BYTES + 1)
    check_unpacked_size(len(raw))
    return raw
