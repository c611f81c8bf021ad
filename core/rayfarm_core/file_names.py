"""Users' names as file names. The command line imports this too, so it stays light."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def safe_name(name: str) -> str:
    """A file name on every system: letters of any script, digits, dots, dashes and underscores."""
    safe = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", name))
    safe = safe.encode()[:150].decode(errors="ignore").strip("._-") or "unnamed"
    return f"_{safe}" if _RESERVED_ON_WINDOWS.match(safe) else safe


def distinct_names(names: Iterable[str]) -> Iterator[str]:
    """Safe names that also differ where the file system ignores case."""
    seen = {"manifest.json": 1}
    for name in map(safe_name, names):
        folded = unicodedata.normalize("NFKD", name).casefold()
        seen[folded] = seen.get(folded, 0) + 1
        yield name if seen[folded] == 1 else f"{name}~{seen[folded]}"  # No safe name has a ~.
