"""The splits of an update."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import encoded, textures, write_files

from archfront import InputError
from archfront.data.dataset import read_dataset
from archfront.data.grouping.sketches import Sketches
from archfront.data.past import Past
from archfront.data.readers.arrays import Labelled
from archfront.data.request import Request

IMAGES = textures(400, (24, 24, 3))


@pytest.fixture(scope="module")
def update(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")

    def update(old, source, **request):
        sketches = Sketches.of(old.looks, old.known, old.targets) if old else None
        past = old and Past(old.format, [*old.manifest.images, *old.retired], sketches)
        new = read_dataset(Request(source, **request), scratch, past=past)
        assert read_dataset(Request(source, **request), scratch, earlier=new.manifest).manifest == new.manifest
        return new

    return update


def digests(dataset, *splits):
    return {digest for split in splits for digest in dataset.looks.digests[dataset.splits[split]].tolist()}


def names(dataset, *splits):
    return {dataset.entries[row].name for split in splits for row in dataset.splits[split]}


@settings(max_examples=4)
@given(seed=st.integers(0, 2**16), kept=st.floats(0.5, 1), relabelled=st.floats(0, 0.3))
def test_whatever_changes_nothing_learned_is_held_out_and_old_test_images_stay(update, seed, kept, relabelled):
    rng, labels = np.random.default_rng(seed), np.arange(400) % 3
    history = [update(None, (IMAGES[:150], labels[:150]))]
    for count in (280, 400):  # the second brings back images that the first had lost
        rows = rng.permutation(np.flatnonzero((rng.random(count) < kept) | (np.arange(count) >= count - 120)))
        labels = np.where(rng.random(400) < relabelled, rng.integers(1, 5, 400), labels)
        new = update(history[-1], (IMAGES[rows], labels[rows]), seed=seed)
        for old in history:
            assert digests(old, "train", "validation").isdisjoint(digests(new, "test", "validation"))
            assert digests(old, "test").isdisjoint(digests(new, "train", "validation"))
        assert len(new.splits["validation"]) >= 10
        assert sum(map(len, new.splits.values())) == len(rows)
        history.append(new)


def test_relatives_of_learned_images_are_not_held_out_even_if_those_are_gone(update, tmp_path):
    def files(numbers, name):
        return {f"{'ab'[n % 2]}/{name(n)}": IMAGES[n] for n in numbers}

    old = update(None, write_files(tmp_path / "old", files(range(100), lambda n: f"patient{n}_x.png")))
    learned = {int(name.removesuffix("_x.png")[9:]) for name in names(old, "train", "validation")}
    tested = set(range(100)) - learned
    resaved = {f"{'ab'[n % 2]}/{n * 7919:x}.jpg": encoded(IMAGES[n, :, ::-1], "JPEG", quality=95) for n in learned}
    visits = files(range(100, 200), lambda n: f"patient{n - 100}_y.png")
    others = files(range(200, 300), lambda n: f"patient{n}_x.png") | files(tested, lambda n: f"patient{n}_z.png")
    new = update(old, write_files(tmp_path / "new", resaved | visits | others))
    assert names(new, "train") >= {*resaved, *(f"{'ab'[n % 2]}/patient{n}_y.png" for n in learned)}
    assert names(new, "test") >= {f"{'ab'[n % 2]}/patient{n}_{end}.png" for n in tested for end in "yz"}


def test_named_groups_hold_across_an_update(update):
    labels, groups = np.arange(400) % 2, np.arange(400) % 100 + 100 * (np.arange(400) >= 200)
    old = update(None, Labelled(IMAGES[:100], labels[:100], groups[:100]))
    new = update(old, Labelled(IMAGES[100:], labels[100:], groups[100:]))
    held = {new.entries[row].group for split in ("test", "validation") for row in new.splits[split]}
    assert held.isdisjoint(old.entries[row].group for row in old.known)


@pytest.mark.parametrize("added", [0, 60])
def test_the_old_validation_images_return_where_the_new_ones_cannot_validate(update, added):
    labels = np.append(np.arange(150) % 3, [3] * added).astype(int)
    old = update(None, (IMAGES[:150], labels[:150]))
    new = update(old, (IMAGES[: 150 + added], labels))
    assert digests(old, "validation") <= digests(new, "validation")
    assert digests(old, "train") <= digests(new, "train")
    assert all(len(set(new.targets[rows])) == len(new.classes) for rows in new.splits.values())


def test_new_relatives_of_returning_validation_images_return_with_them(update):
    labels, groups = np.arange(200) % 2, np.arange(200) % 100
    old = update(None, Labelled(IMAGES[:100], labels[:100], groups[:100]))
    new = update(old, Labelled(IMAGES[:200], labels, groups))
    assert [set(groups[new.splits[name]]) for name in new.splits] == [set(groups[rows]) for rows in old.splits.values()]


def test_a_new_batch_in_the_places_of_an_old_one_is_new(update):
    labels = np.arange(400) % 2
    old = update(None, (IMAGES[:100], labels[:100]), test=(IMAGES[100:150], labels[:50]))
    new = update(old, (IMAGES[200:300], labels[:100]), test=(IMAGES[300:350], labels[:50]))
    assert (set(new.former), [*map(len, new.splits.values())]) == ({""}, [80, 20, 50])


def test_the_user_s_test_split_loses_what_was_learned_and_keeps_the_old_test_images(update):
    labels = np.arange(400) % 2
    old = update(None, (IMAGES[:100], labels[:100]))
    own = np.r_[:50, 200:220]
    new = update(old, (IMAGES[50:200], labels[50:200]), test=(IMAGES[own], labels[own]))
    assert digests(new, "test") - digests(old, "test") == set(new.looks.digests[-20:].tolist())
    assert digests(old, "test") <= digests(new, "test")


def test_an_update_with_nothing_to_test_on_is_refused(update):
    old = update(None, (IMAGES[:100], np.arange(100) % 2))
    with pytest.raises(InputError, match="nothing is left to test on"):
        update(old, (IMAGES[old.known], old.targets[old.known]))
