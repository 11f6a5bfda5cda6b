"""Users' names as names of files."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from rangecast.storage.run_folder import RESERVED_NAMES

# What Windows forbids in a name, and what leaves the folder anywhere.
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 60


def file_names(names: Iterable[str], taken: Iterable[str] = RESERVED_NAMES) -> list[str]:
    """For each name, one that is safe on every system, and unlike the others and those taken."""
    safe = {name: _FORBIDDEN.sub("_", name[:_LONGEST_NAME]) for name in names}
    uses = Counter([*taken, "", *(name.casefold() for name in safe.values())])
    return [
        f"{text.replace('.', '_')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        if uses[text.casefold()] > 1 or _DEVICES.fullmatch(text)
        else text
        for name, text in safe.items()
    ]
