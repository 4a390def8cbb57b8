"""What the best blocks are made of, against all that were tried (Dutta et al. 2018, Figure 4)."""

import re
from collections import Counter
from typing import NamedTuple

from archfront.networks.blocks import MAX_BRANCHES, PUBLISHED
from archfront.report.designs import Config, whole
from archfront.report.records import Record

TOP = 10
BRANCH = re.compile(r"(\w+)\((\d+)\)")


class Component(NamedTuple):
    part: str  # operation, kernel or join
    name: str
    in_all: int
    in_top: int
    by_chance: float  # expected in as many trials drawn at random


def block_components(record: Record) -> list[Component]:
    """Among the trials that have a block. Nothing, if the top ten would be all of them."""
    blocks = [parts for trial in record.ranked if (parts := _parts(whole(record, trial.config)))]
    if len(blocks) <= TOP:
        return []
    in_all, in_top = (Counter(part for parts in some for part in parts) for some in (blocks, blocks[:TOP]))
    order = sorted(in_all, key=lambda part: (["operation", "kernel", "join"].index(part[0]), part[1]))
    return [Component(*part, in_all[part], in_top[part], in_all[part] * TOP / len(blocks)) for part in order]


def _parts(config: Config) -> list[tuple[str, str]]:
    if config.get("body") == "block" and config.get("block") in PUBLISHED:
        branches, join = PUBLISHED[config["block"]]
    else:
        branches, join = [config.get(f"branch_{index}", "") for index in range(MAX_BRANCHES)], config.get("join", "")
    found = [match for branch in branches if (match := BRANCH.fullmatch(str(branch)))]
    parts = [part for match in found for part in (("operation", match[1]), ("kernel", match[2]))]
    return [*parts, ("join", str(join))] if parts and join else parts
