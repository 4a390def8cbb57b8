"""How much memory this process and its children may still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# By the controller's name in /proc/self/cgroup, which is empty in version 2: where it is mounted, the file with the
# limit, and the lines of memory.stat for what the kernel cannot reclaim.
VERSIONS = {
    "": ("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def available_memory(root: Path = Path("/")) -> int:
    """Bytes. psutil reports the host's, also inside a container or a scheduler's job."""
    return min([psutil.virtual_memory().available, *_room_in_control_groups(root)])


def _room_in_control_groups(root: Path) -> Iterator[int]:
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in VERSIONS:
            mount, limit, held = VERSIONS[controller]
            own = Path(name.lstrip("/"))
            for group in (root / mount / each for each in (own, *own.parents)):  # any level may hold the limit
                with suppress(OSError, ValueError):  # a container hides the levels above it, and "max" is no limit
                    stat = dict(row.split() for row in (group / "memory.stat").read_text().splitlines())
                    yield max(0, int((group / limit).read_text()) - sum(int(stat.get(key, 0)) for key in held))
