"""All the evidence of which images are related, joined from the surest down."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from archfront.data.grouping import copies, crops
from archfront.data.grouping.links import (
    NO_LINKS,
    Links,
    Scope,
    Scored,
    gathered,
    merged,
    numbered,
    paired,
    sizes_among,
    within_ceilings,
)
from archfront.data.grouping.looks import Looks
from archfront.data.grouping.names import Key, Names, named_groups
from archfront.data.grouping.namesakes import SMALL_SHARE, Namesakes, namesakes
from archfront.data.labels import names_in
from archfront.data.listing import Entry, Hints
from archfront.data.splits import Rows
from archfront.task import ONE_LABEL, Task

MAX_CHAIN_SHARE, FREE_CHAIN = 0.8, 20  # of its class, and in images
MAX_PARTED = 0.25
MAX_LIKELY_GROUP = 60  # where look-alikes chain through more than a third of their class


@dataclass
class Relatives:
    """Each array has a number for each row. Only families count against a score; groups also keep a split careful."""

    families: Rows  # of sure relatives
    groups: Rows  # families, joined with their likely relatives
    links: Links = field(default_factory=lambda: NO_LINKS)  # that make the families
    conflicts: Links = field(default_factory=lambda: NO_LINKS)  # one picture under two labels
    reasons: Counter[str] = field(default_factory=Counter)  # with the number of groups that each one joined to others

    def add_sure(self, reason: str, links: Links) -> None:
        self.families, self.links = merged(self.families, links), gathered([self.links, links])
        self._join(reason, links)

    def add_likely(self, reason: str, links: Links, ceilings: Rows) -> None:
        """Chains of likely relatives could swallow a class, so the surest links go first and groups have a ceiling."""
        self._join(reason, within_ceilings(self.groups, links, ceilings))

    def _join(self, reason: str, links: Links) -> None:
        before, self.groups = self.groups, merged(self.groups, links)
        if joined := int(before.max() - self.groups.max()):
            self.reasons[reason] += joined


class RelativeFinder:
    def __init__(
        self, looks: Looks, entries: list[Entry], hints: Hints, patients: Mapping[int, str], task: Task = ONE_LABEL
    ) -> None:
        self._looks, self._labels = looks, numbered(entry.label for entry in entries)
        targets = task.targets([entry.label for entry in entries], names_in(entries, task))
        self._kinds = task.kinds(targets)
        self._strata = task.strata(targets, [entry.split != "test" for entry in entries])
        self._named, self._guessing = named_groups(entries, hints.group_by), hints.guess_groups
        self._entries, self._patients = entries, patients

    def find(self, scope: Scope, careful: bool = False) -> Relatives:
        """Rows outside the scope have no effect. Only a `careful` search looks for likely relatives too."""
        found = Relatives(*np.tile(np.arange(len(self._labels)), (2, 1)))
        if len(scope.queries) and len(scope.candidates):
            exact = scope.sharing(self._looks.digests)
            found.conflicts = self._conflicting(exact)
            found.add_sure("your groups", scope.sharing(self._named))
            found.add_sure("exact copies", exact)
            if self._guessing:
                self._guess(scope, found, careful)
        return found

    def with_outsiders(self, inner: Relatives, outsiders: Rows, insiders: Rows) -> Relatives:
        """Adds the user's own test images. Each family of them joins one of its relatives', and so merges no two."""
        if not len(outsiders):
            return inner
        own, across = self.find(Scope(outsiders, outsiders)), self.find(Scope(outsiders, insiders))
        first = np.unique(own.families[across.links[:, 0]], return_index=True)[1]
        links = gathered([own.links, across.links[first]])
        return Relatives(
            merged(inner.families, links),
            merged(inner.groups, links),
            gathered([inner.links, own.links, across.links]),
            gathered([inner.conflicts, own.conflicts, across.conflicts]),
            inner.reasons + own.reasons + across.reasons,
        )

    def _conflicting(self, copied: Links) -> Links:
        return copied[self._labels[copied[:, 0]] != self._labels[copied[:, 1]]]

    @cached_property
    def _names(self) -> tuple[list[Key], list[Rows]]:
        names = Names(self._entries, self._patients)
        return names.keys(), names.orders()

    def _guess(self, scope: Scope, found: Relatives, careful: bool) -> None:
        looks, labels, (keys, orders) = self._looks, self._kinds, self._names
        classmates, alone = sizes_among(scope.rows, labels), np.arange(len(labels))

        def unchained(links: Links, groups: Rows) -> Links:
            """Pictures that shade into each other all through a class, as dials or stripes do, are just its look."""
            joined = merged(groups, links)
            sizes = sizes_among(scope.rows, paired(joined, labels))
            chains = joined[sizes > np.maximum(MAX_CHAIN_SHARE * classmates, FREE_CHAIN)]
            return links[~np.isin(joined[links[:, 0]], chains)]

        def add(some: Iterable[Namesakes]) -> None:
            for key, links, is_sure, is_coarse in some:
                if is_coarse and _cuts_across(key, found.groups, scope):
                    continue
                if is_sure:
                    found.add_sure(key.reason, links if key.trust == "certain" else unchained(links, found.groups))
                elif careful:
                    ceilings = SMALL_SHARE * sizes_among(scope.rows, self._strata)
                    found.add_likely(key.reason, links, ceilings.astype(np.intp))

        alike = successive = cropped = Scored.of([])
        relabelled = NO_LINKS
        if looks.is_telling:
            alike, successive = copies.alike_and_successive(looks, labels, orders, scope)
            relabelled = copies.under_other_labels(looks, labels, scope)
        by_name = [each for key in keys for each in namesakes(key, looks, self._strata, scope)]
        by_name.sort(key=lambda each: each.is_coarse)
        add(each for each in by_name if each.key.trust == "certain" and not each.is_coarse)
        add(each for each in by_name if each.key.trust == "likely" and not each.is_coarse)
        add(each for each in by_name if each.key.trust == "certain" and each.is_coarse)
        found.add_sure("copies", copied := gathered([unchained(alike.above(copies.COPY), alone), relabelled]))
        found.conflicts = gathered([found.conflicts, self._conflicting(copied)])
        found.add_sure("successive frames", successive.above(copies.SURE_FRAME))
        found.add_sure("successive frames", unchained(copies.islands(alike, len(labels)), alone))
        add(each for each in by_name if each.key.trust == "possible" or (each.key.trust == "likely" and each.is_coarse))
        if looks.is_telling and (careful or not scope.is_closed):  # last: it is costly while it finds something new
            named = gathered(each.links for each in by_name if each.is_sure)
            filmed = (sizes_among(scope.rows, found.families) >= copies.MIN_ISLAND) & ~np.isin(alone, named)
            cropped = crops.cropped_copies(looks, labels, found.families, filmed, scope)
        found.add_sure("cropped or turned copies", unchained(cropped.above(crops.COPY), merged(alone, copied)))
        if careful and looks.is_telling:
            third = np.maximum(2, classmates // 3)
            frames = gathered([successive.above(copies.NEXT_FRAME), copies.runs(looks, labels, orders[0], scope.rows)])
            found.add_likely("successive frames", frames, third)
            lookalikes = gathered([cropped.above(crops.LOOKALIKE), alike.above(copies.LOOKALIKE)])
            fits = sizes_among(scope.rows, merged(found.groups, lookalikes)) <= third
            found.add_likely("look-alikes", lookalikes, np.where(fits, third, third.clip(max=MAX_LIKELY_GROUP)))


def _cuts_across(key: Key, groups: Rows, scope: Scope) -> bool:
    """Whether the key parts the groups found so far, as a view, an exposure or a lesion's number parts each patient."""
    one, other = key.numbers[scope.sharing(groups).T]
    parted = (one != other)[(one >= 0) & (other >= 0)]
    return len(parted) > 0 and parted.mean() > MAX_PARTED
