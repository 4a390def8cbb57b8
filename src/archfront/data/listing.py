"""What every reader yields: labelled pictures that are not yet decoded."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from archfront.errors import InputError
from archfront.task import Task, task_with

SPLITS = "train", "validation", "test"
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "publictest"], "validation"),
    **dict.fromkeys(["test", "testing", "testset", "t10k", "privatetest"], "test"),
    # These stand for whichever of the test and validation splits has no name of its own.
    **dict.fromkeys(["holdout", "heldout"], "holdout"),
    **dict.fromkeys(["eval", "evaluation"], "eval"),
}
SPLIT_NAME = re.compile(
    rf"(?:is|in(?!valid)|for|final|public|private)??({'|'.join(SPLIT_WORDS)})(?:set|split|data|dataset|images?|img)?\d*"
)
INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
WHOLE_NUMBER = re.compile(r"\A(-?(?:0|[1-9][0-9]*))[.,]0{1,2}\Z|\A(-?(?:0|[1-9][0-9]*))\.0+\Z")

Progress = Callable[[int, int], None]  # how much of one stage of reading is done, and its whole


class Entry(NamedTuple):
    name: str
    picture: Any  # whatever `pictures.decode` takes
    label: str  # several are sorted, and joined by `JOIN`
    split: str = "train"
    group: str | None = None  # as the user named it
    fields: Mapping[str, str] | None = None  # the rest of its row in a table, by column


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # the name of the one used for image, label, split, group
    notes: list[str] = field(default_factory=list)  # sentences on how the source was read, where that is not plain
    pinned: str | None = None  # an address that will give this very data again, where the source's own may move
    separator: str | None = None  # between an image's labels in the source, if it may have several

    @property
    def task(self) -> Task:
        return task_with(self.separator)

    @classmethod
    def of(cls, parts: Sequence["Listing"]) -> "Listing":
        whole = cls()
        for part in parts:
            whole.extend(part)
        return whole

    def extend(self, other: "Listing") -> None:
        self.entries += other.entries
        self.skipped += other.skipped
        self.separator = self.separator or other.separator
        self.columns = other.columns | self.columns
        self.notes += [note for note in other.notes if note not in self.notes]


@dataclass(frozen=True)
class Hints:
    """What the user says of data that does not explain itself."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    group_by: str | None = None
    split_column: str | None = None
    encoding: str | None = None
    class_level: int | None = None
    label_by: str | None = None
    single_label: bool = False
    label_separator: str | None = None
    guess_groups: bool = True

    def __post_init__(self) -> None:
        if self.label_separator == "":
            raise InputError("--label-separator is empty: give what stands between two labels, such as ' ' or '|'")
        if self.label_separator and self.single_label:
            raise InputError("--label-separator and --single-label exclude each other: choose one")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r} is unknown: give one such as cp1251 or gbk") from None

    def admits(self, path: str) -> bool:
        def plain(text: str) -> str:
            return text.casefold().replace("\\", "/")

        def matches(patterns: Sequence[str]) -> bool:
            patterns = [patterns] if isinstance(patterns, str) else patterns
            # A pattern may start at any folder, so that `Imgs/*.jpg` needs no leading star.
            return any(fnmatchcase("/" + plain(path), "*/" + plain(pattern)) for pattern in patterns)

        return (not self.include or matches(self.include)) and not matches(self.exclude)


def read_alike(read: Callable[[Hints], list[Listing]], hints: Hints) -> list[Listing]:
    """The parts of one data set. If one gives images several labels, then a missing label is an answer in all."""
    parts = read(hints)
    separators = [part.separator for part in parts if part.separator]
    return read(replace(hints, label_separator=separators[0])) if 0 < len(separators) < len(parts) else parts


def split_word(name: str) -> str | None:
    """What a name such as `Test set` or `is_valid` stands for. `PCR test` only contains such a word."""
    found = SPLIT_NAME.fullmatch(re.sub(r"[\W_]", "", name.casefold()))
    return SPLIT_WORDS[found[1]] if found else None


def split_within(name: str) -> str | None:
    """What a word of a name such as `Final_Training` or `test-00000-of-00001` stands for."""
    found = set(filter(None, map(split_word, _words(name))))
    found = found.intersection(SPLITS) or found
    return found.pop() if len(found) == 1 else None


def split_named(name: str) -> str | None:
    """The split that a word of this name stands for, whatever the other names are."""
    return settled({name: split_within(name)})[name]


def splits_among(names: Collection[str], loosely: bool) -> dict[str, str | None]:
    """The split of each name beside the others: words that they share, as in `blood_test_`, say nothing."""
    meaning = split_within if loosely else split_word
    words = {name: Counter(_words(name)) for name in names}
    shared = reduce(and_, words.values()) if words else Counter()
    found = {name: meaning(" ".join((own - shared).elements())) for name, own in words.items()}
    return settled(found if all(found.values()) else {name: meaning(name) for name in names})


def settled(found: dict[str, str | None]) -> dict[str, str | None]:
    for spare in ("holdout", "eval"):
        free = next((split for split in ("test", "validation") if split not in found.values()), "test")
        found = {name: free if meaning == spare else meaning for name, meaning in found.items()}
    return found


def _words(name: str) -> list[str]:
    return re.findall(r"t10k|h[oe]ld[-_ ]?out|[a-z]+", name.casefold())


def folder_splits(names: Collection[str]) -> dict[str, str | None]:
    """Of folders side by side. Without one for training, `eval` is held out from nothing, and may be a class."""
    found = splits_among(names, loosely=True)
    trains = "train" in found.values()
    return {name: split if trains or split_within(name) in SPLITS else None for name, split in found.items()}


def folder_split(path: str) -> str | None:
    """The split of the innermost folder around a file that names one."""
    return next(filter(None, map(split_named, reversed(path.split("/")[:-1]))), None)


def plain_label(label: str) -> str:
    """Without what no reader would see or mean: the kind and number of spaces, and the zeros of `1.0`."""
    return WHOLE_NUMBER.sub(r"\1\2", " ".join(INVISIBLE.sub("", label).split()))


def class_key(label: str) -> str:
    return plain_label(label).casefold()


def composed(text: str) -> str:
    """macOS spells an accented letter in file names as two code points, where other systems have one."""
    return unicodedata.normalize("NFC", text)


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key under which `frame2` comes before `frame10`."""
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"([0-9]{1,18})?([^0-9]*)", text)]
