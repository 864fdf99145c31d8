"""Which samples come when: ranks, epochs and saved state."""

import itertools
import json
import random

import numpy as np
import pytest

import feedline
from feedline import ops
from tests.integration.support import Server, picture, save, values


def flat(batches):
    return [value for batch in batches for value in batch]


def test_draws_differ_between_samples_ranks_and_epochs_but_not_threads(tmp_path):
    for i in range(32):
        save(picture(200, 200), tmp_path / f"{i}.jpg")
    crop = {"image": [ops.RandomResizedCrop(16)]}

    def crops(threads):
        seen = []
        with Server(f"d={tmp_path}", "--threads", threads) as server:
            for rank in range(2):
                with feedline.Loader(
                    "d", 4, server=server.address, ops=crop, rank=rank, world_size=2
                ) as loader:
                    seen += [im.tobytes() for _ in range(2) for b in loader for im in b["image"]]
        return seen

    with_one = crops(1)
    assert len(set(with_one)) == 64
    assert crops(2) == with_one
    assert crops(7) == with_one


@pytest.mark.parametrize("steps", [None, 2])
def test_each_pass_is_a_new_order_that_ranks_agree_on(served, steps):
    served.numbers(40)
    alone = served.loader(10, shuffle=True)
    ranks = [served.loader(5, shuffle=True, rank=rank, world_size=2) for rank in range(2)]
    orders = []
    for epoch in range(3):
        first, second = (values(itertools.islice(loader, steps)) for loader in ranks)
        orders.append([a + b for a, b in zip(first, second, strict=True)])
        assert orders[-1] == values(alone.iterate(epoch))[:steps]
    assert len({str(order) for order in orders}) == 3


@pytest.mark.parametrize(("count", "steps"), [(9, 2), (21, 3), (2, 1)])
def test_ranks_take_equal_steps_and_each_sample_once(served, count, steps):
    served.numbers(count)
    ranks = [values(served.loader(4, rank=rank, world_size=2)) for rank in range(2)]
    assert [len(batches) for batches in ranks] == [steps, steps]
    assert sorted(flat(ranks[0] + ranks[1])) == list(range(count))


def test_any_size_ranks_and_batch_give_each_sample_once(served):
    rng = random.Random(0)
    for trial in range(25):
        ranks, batch_size = rng.randint(1, 5), rng.randint(2, 9)
        count = rng.randint(ranks, 120)
        np.save(served.path / f"n{trial}.npy", np.arange(count))
        split = {"shuffle": True, "seed": trial, "world_size": ranks}
        loaders = [
            served.loader(batch_size, f"n{trial}.npy", rank=r, **split) for r in range(ranks)
        ]
        taken = [values(loader, f"n{trial}") for loader in loaders]
        assert {len(batches) for batches in taken} == {len(loaders[0])}
        assert sorted(flat(flat(taken))) == list(range(count))
        served.close()


def test_remainder_choices(served):
    served.numbers(9)

    def ranks(remainder, field="x"):
        split = {"world_size": 2, "remainder": remainder, "with_index": True}
        return [values(served.loader(4, rank=rank, **split), field) for rank in range(2)]

    assert ranks("drop") == [[[0, 1, 2, 3]], [[4, 5, 6, 7]]]
    assert ranks("uneven") == [[[0, 1, 2, 3], [8]], [[4, 5, 6, 7]]]
    assert ranks("pad", "__index__") == [[[0, 1, 2, 3], [8, -1, -1, -1]], [[4, 5, 6, 7], [-1] * 4]]
    assert [rank[1] for rank in ranks("pad", "__valid__")] == [[True] + [False] * 3, [False] * 4]
    with pytest.raises(feedline.InvalidPipeline, match=r'"pad".*"drop".*"uneven"'):
        len(served.loader(1, rank=0, world_size=2))


def test_a_resume_of_a_resume_goes_on_where_an_unbroken_run_would(served):
    served.numbers(100)
    unbroken = values(served.loader(2, shuffle=True))
    state = served.loader(2, shuffle=True).state_dict()
    for steps in (30, 10):
        loader = served.loader(2, shuffle=True)
        loader.load_state_dict(json.loads(json.dumps(state)))
        assert len(list(itertools.islice(loader, steps))) == steps
        state = loader.state_dict()
    loader = served.loader(2, shuffle=True)
    loader.load_state_dict(state)
    assert (len(loader), loader.steps_remaining) == (50, 10)
    assert values(loader) == unbroken[40:]


def test_a_resume_from_every_step_gives_the_same_bytes(served):
    np.save(served.path / "x.npy", np.random.default_rng(0).integers(0, 256, (25, 9, 9), np.uint8))
    job = {"shuffle": True, "world_size": 2, "ops": {"x": [ops.RandomResizedCrop(5)]}}
    first = served.loader(3, rank=0, **job)
    states = [first.state_dict()] + [first.state_dict() for _ in first]
    second = served.loader(3, rank=1, **job)
    whole, next_epoch = values(second), values(second)
    assert len(states) == 6
    for step, state in enumerate(states):
        resumed = served.loader(3, rank=1, **job)
        resumed.load_state_dict(state)
        assert values(resumed) == (whole[step:] or next_epoch)


def test_a_resume_on_another_split_takes_the_rest_once(served):
    served.numbers(50)
    before = served.loader(8, shuffle=True)
    seen = flat(values(itertools.islice(before, 2)))
    for rank in range(3):
        after = served.loader(5, shuffle=True, rank=rank, world_size=3)
        after.load_state_dict(before.state_dict())
        seen += flat(values(after))
    assert sorted(seen) == list(range(50))


def test_samples_that_a_new_split_cannot_take_are_reported(served):
    served.numbers(10)
    after = served.loader(2, rank=0, world_size=4)
    with pytest.warns(UserWarning, match="last 2 samples"):
        after.load_state_dict({**after.state_dict(), "position": 8})
    assert values(after) == []
    assert after.epoch == 1


def test_a_peek_moves_nothing(served):
    served.numbers(12)
    loader = served.loader(4, shuffle=True)
    state = loader.state_dict()
    peeked = next(iter(loader))["x"].tolist()
    assert (loader.state_dict(), loader.epoch, loader.steps_remaining) == (state, 0, 3)
    assert values(loader)[0] == peeked


def test_a_pass_starts_at_its_first_next(served):
    served.numbers(12)
    loader = served.loader(4, shuffle=True)
    batches = iter(loader)
    loader.sampler.set_epoch(5)
    assert values(batches) == values(loader.iterate(5))
    assert loader.epoch == 6


def test_set_epoch_keeps_a_restored_position(served):
    served.numbers(12)
    loader = served.loader(4)
    loader.load_state_dict({**loader.state_dict(), "epoch": 2, "position": 4})
    loader.set_epoch(2)
    assert flat(values(loader)) == list(range(4, 12))
    loader.set_epoch(2)
    assert flat(values(loader)) == list(range(12))


def test_unconsumed_batches_are_not_counted(served):
    served.numbers(12)
    loader = served.loader(4)
    list(loader)
    state = loader.state_dict(unconsumed=2)
    assert (state["epoch"], state["position"]) == (0, 4)


def test_looking_at_any_step_changes_no_state(served):
    served.numbers(12)
    loader = served.loader(4, shuffle=True)
    ahead = values(loader.iterate(1, start_step=1))
    assert loader.batch_at(1, 2)["x"].tolist() == ahead[1]
    assert (loader.epoch, loader.state_dict()["position"]) == (0, 0)
    list(loader)
    assert values(loader)[1:] == ahead
    with pytest.raises(feedline.InvalidPipeline, match="no step 3"):
        loader.batch_at(0, 3)


def test_drain_ends_the_pass_and_the_next_one_goes_on(served):
    served.numbers(12)
    loader = served.loader(2)
    seen = []
    for batch in loader:
        seen += batch["x"].tolist()
        state = loader.drain()
    assert (seen, state["position"]) == ([0, 1], 2)
    assert seen + flat(values(loader)) == list(range(12))


def test_state_of_another_order_is_refused_with_both_values(served):
    served.numbers(12)
    (served.path / "other").mkdir()
    np.save(served.path / "other/x.npy", np.arange(12) + 1)
    state = served.loader(4, "x.npy", seed=1).state_dict()
    with pytest.raises(feedline.StateMismatch, match="seed 1, but this loader has 2"):
        served.loader(4, "x.npy", seed=2).load_state_dict(state)
    with pytest.raises(feedline.StateMismatch, match=state["fingerprint"]):
        served.loader(4, "other", seed=1).load_state_dict(state)
    with pytest.raises(feedline.StateMismatch, match="not a Feedline loader's saved state"):
        served.loader(4, "x.npy").load_state_dict({"model": object()})


def test_a_job_of_several_processes_must_say_how_it_shares(served, monkeypatch):
    served.numbers(8)
    early, lazy = served.loader(2), served.loader(2, shard=True)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for use in (lambda: served.loader(2), lambda: len(early)):
        with pytest.raises(feedline.InvalidPipeline, match=r"shard=True.*shard=False"):
            use()
    assert values(lazy) == [[2, 3], [6, 7]]
    assert len(served.loader(2, shard=False)) == 4


def test_a_batch_that_never_reached_the_trainer_is_not_counted(served):
    served.numbers(12)
    faults = [None, KeyboardInterrupt, None, ValueError, None]

    def transform(batch):
        if fault := faults.pop(0):
            raise fault
        return batch["x"].tolist()

    loader = served.loader(2, transform=transform)
    batches = iter(loader)
    assert next(batches) == [0, 1]
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert loader.state_dict()["position"] == 2
    assert next(batches) == [2, 3]
    with pytest.raises(ValueError):  # noqa: PT011
        next(batches)
    assert loader.state_dict()["position"] == 4
    assert next(batches) == [6, 7]


def test_state_from_an_epochs_last_batch_never_replays(served):
    served.numbers(4)
    first, second = served.loader(2), served.loader(2)
    first.set_epoch(3)
    state = [first.state_dict() for _ in first][-1]
    second.load_state_dict({name: np.array(value) for name, value in state.items()})
    steps = []
    for epoch in (3, 4):
        second.set_epoch(epoch)
        steps.append(len(list(second)))
    assert steps == [0, 2]
