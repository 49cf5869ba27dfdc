"""Workers that each read their own share of the series."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import psutil
import pytest

from support import make_dataset
from tsloom import Draws, Family
from tsloom.errors import DamagedFileError
from tsloom.lake.dataset import Dataset
from tsloom.series.priors import PRIORS, Component, Mixture
from tsloom.training.batch import ALONE, Seat
from tsloom.training.batches import Batches
from tsloom.training.config import Recipe

RECIPE = Recipe(batch_size=24, context=12, gaps=0.3, shorter=0.5, lanes=4, shuffle_values=1)
# A buffer has about as many series of 5 variates as it has lanes.
RARE = Mixture(
    {
        "usual": Component(PRIORS["strong"], "ar"),
        "rare": Component(replace(PRIORS["strong"], d=(5, 5)), "ar", weight=3e-4),
    }
)


def batches(data, seat=ALONE, recipe=RECIPE):
    return Batches(data, recipe, 0, False, patch=2, seat=seat)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three buffers of four lanes, the last a short one."""
    return make_dataset(tmp_path_factory.mktemp("data"), 43_000, 5000, RARE)


@pytest.mark.parametrize("workers", [2, 5, 24])
def test_a_batch_is_the_same_at_any_number_of_workers(data, workers):
    whole = batches(data)
    rare = [k for k in range(8000) if whole.sampler[k][0].shape[1] == 5]
    steps = [0, 1, 700, 1500, *rare[:2]]
    assert (whole.sampler.lanes, whole.sampler.buffers, len(steps)) == (4, 3, 6)
    shares = [batches(data, Seat(rank, workers)) for rank in range(workers)]
    for step in steps:
        rows = np.concatenate([share[step].values for share in shares])
        np.testing.assert_array_equal(rows, whole[step].values)


def test_a_pass_shows_nearly_every_series_once_and_each_d_in_its_share(data):
    source = Batches(data, replace(RECIPE, context=16, gaps=0, shorter=0), 0, False)
    shown = [row for step in range(source.per_pass) for row in source[step].values]
    stored = [row for group in data.groups(0, len(data)) for row in group]
    seen = {row.tobytes() for row in shown}
    assert seen <= {row.tobytes() for row in stored}
    assert len(seen) > 0.97 * len(data)
    ours, theirs = (Counter(map(len, rows)) for rows in (shown, stored))
    assert [ours[d] for d in (1, 2, 3)] == pytest.approx([theirs[d] for d in (1, 2, 3)], rel=0.05)


@dataclass(frozen=True)
class OneShapeABlock(Family):
    max_variates = 4

    def draw(self, rng, count, length):
        yield Draws(rng.standard_normal((count, rng.integers(1, 5), length)))


def test_blocks_that_differ_in_their_d_are_shown_as_evenly(tmp_path):
    data = make_dataset(
        tmp_path, 2**15, 2**13, Mixture({"own": Component(OneShapeABlock(), "own")})
    )
    recipe = Recipe(batch_size=64, context=16, lanes=8)
    source, shares = (
        [Batches(data, recipe, 0, False, seat=Seat(rank, count)) for rank in range(count)]
        for count in (1, 3)
    )
    shown = [source[0][step].values for step in range(512)]
    assert len({row.tobytes() for batch in shown for row in batch}) > 0.99 * len(data)
    assert len({batch.shape[1] for batch in shown[:20]}) > 1
    for step in range(20):
        np.testing.assert_array_equal(np.concatenate([s[step].values for s in shares]), shown[step])


def test_damage_is_named_also_by_a_worker_that_does_not_check_that_shard(tmp_path):
    data = make_dataset(tmp_path, 200, 100)
    file = tmp_path / data.shards[1].name
    file.write_bytes(file.read_bytes().replace(b"values", b"valuer"))
    with pytest.raises(DamagedFileError, match=file.name):
        Dataset(data.folder, data.shards, Seat(0, 2).turns).groups(0, 200)


def test_one_worker_or_another_checks_every_shard_before_its_first_batch(data):
    shards = [replace(one, sha256="0") if n == 2 else one for n, one in enumerate(data.shards[:3])]

    def finds_it(seat):
        try:
            batches(Dataset(data.folder, shards, seat.turns), seat)[0]
        except DamagedFileError:
            return True
        return False

    assert [finds_it(Seat(rank, 4)) for rank in range(4)] == [False, False, True, False]


@pytest.mark.skipif(not psutil.LINUX, reason="counts the bytes that Linux says were read")
def test_each_of_64_workers_reads_at_most_3_of_64_bytes(tmp_path):
    prior = replace(PRIORS["strong"], q=(1, 1), burn_in=0)
    data = make_dataset(tmp_path, 2**19, 2**13, prior, length=33)
    recipe = Recipe(batch_size=4096, context=32)

    def read_by(seat):
        before = psutil.Process().io_counters().read_chars
        source = Batches(Dataset(data.folder, data.shards, seat.turns), recipe, 0, False, seat=seat)
        for step in range(0, source.per_pass, 16):
            source[step]
        return psutil.Process().io_counters().read_chars - before

    alone = read_by(ALONE)
    assert alone > sum(shard.size for shard in data.shards)
    assert max(read_by(Seat(rank, 64)) for rank in range(64)) <= 3 / 64 * alone
