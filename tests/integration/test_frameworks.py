"""PyTorch and torchvision, and living beside other large libraries."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import feedline
from feedline import ops
from tests.integration.support import ROOT, gap, output_of, photos, picture, python, save

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def v2():
    from torchvision.transforms import v2

    return v2


def test_tensors_are_views_of_the_received_memory(served, torch, monkeypatch):
    photos(served.path, 3)
    arrays = []
    from_numpy = torch.from_numpy
    monkeypatch.setattr(torch, "from_numpy", lambda a: arrays.append(a) or from_numpy(a))
    steps = [ops.CenterCrop(8), ops.ToDtype(torch.float32)]
    [batch] = served.loader(
        3, ops={"image": steps}, framework="torch", transform=lambda b: b.values()
    )
    image, label = batch
    assert (image.dtype, image.shape, label.dtype) == (torch.float32, (3, 3, 8, 8), torch.int64)
    assert image.data_ptr() == arrays[0].ctypes.data
    assert not arrays[0].flags.owndata


def test_samples_and_classes_are_in_image_folders_order(served):
    from torchvision.datasets import ImageFolder

    names = ["b/z.png", "b/A.png", "b/sub/a.png", "b/sub-1/a.png", "10/x.png", "2/x.png", "B/é.png"]
    for i, name in enumerate(names):
        save(picture(4, 4, i), served.path / name)
    theirs = ImageFolder(served.path, loader=lambda path: open(path, "rb").read())  # noqa: SIM115
    loader = served.loader(9)
    [batch] = loader
    assert loader.info.classes == theirs.classes
    assert list(zip(batch["image"], batch["label"], strict=True)) == list(theirs)


@pytest.mark.parametrize(
    ("name", "arguments", "tolerance"),
    [
        ("Resize", {"size": 20}, 2),
        ("Resize", {"size": [30, 91]}, 2),
        ("Resize", {"size": 40, "max_size": 50}, 2),
        ("Resize", {"size": None, "max_size": 33}, 2),
        ("CenterCrop", {"size": 20}, 0),
        ("CenterCrop", {"size": (21, 80)}, 0),
        ("CenterCrop", {"size": 99}, 0),
        ("RandomHorizontalFlip", {"p": 1.0}, 0),
        ("RandomResizedCrop", {"size": 12, "scale": (2, 3)}, 2),  # No draw fits.
    ],
)
def test_geometry_is_torchvisions(served, torch, v2, name, arguments, tolerance):
    sources = [picture(*size) for size in [(61, 43), (42, 63), (45, 45), (90, 23)]]
    for i, source in enumerate(sources):
        save(source, served.path / f"{i}.png")
    for image, source in zip(served.images(getattr(ops, name)(**arguments)), sources, strict=True):
        expected = getattr(v2, name)(**arguments)(v2.functional.to_image(source))
        assert gap(image, expected.permute(1, 2, 0).numpy()) <= tolerance


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("to", ["uint8", "int16", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("stored", ["uint8", "int16", "float32"])
def test_to_dtype_is_torchvisions(served, torch, v2, stored, to, scale):
    if (stored, to, scale) == ("float32", "int32", True):
        pytest.skip("torchvision refuses it")
    levels = np.arange(256).reshape(2, 1, 8, 16)
    array = (levels / 255 if stored == "float32" else levels).astype(stored)
    np.save(served.path / "x.npy", array)
    dtype = getattr(torch, to)
    [batch] = served.loader(2, ops={"x": [ops.ToDtype(dtype, scale)]}, framework="torch")
    assert batch["x"].dtype == dtype
    assert torch.equal(batch["x"], v2.ToDtype(dtype, scale)(torch.from_numpy(array)))


def test_normalize_is_torchvisions_to_the_bit(served, torch, v2):
    source = picture(40, 30)
    save(source, served.path / "a.png")

    def steps(module):
        return [
            module.ToDtype(torch.float32, True),
            module.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.7]),
        ]

    [batch] = served.loader(1, ops={"image": steps(ops)}, framework="torch")
    assert torch.equal(batch["image"][0], v2.Compose(steps(v2))(v2.functional.to_image(source)))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomResizedCrop", {"size": 8}),
        ("RandomCrop", {"size": (8, 170), "padding": 3, "pad_if_needed": True, "fill": 200}),
        ("RandomHorizontalFlip", {"p": 0.3}),
    ],
)
def test_draws_have_torchvisions_distribution(served, torch, v2, name, arguments):
    # Each pixel holds its own coordinates, so a result's corners tell what was drawn.
    y, x = np.indices((100, 150), np.uint8)
    source = np.dstack([x, y, x])
    count = 3000
    np.save(served.path / "x.npy", np.broadcast_to(source, (count, *source.shape)))
    [ours] = served.loader(count, ops={"x": [getattr(ops, name)(**arguments)]})
    torch.manual_seed(0)
    op, image = getattr(v2, name)(**arguments), v2.functional.to_image(Image.fromarray(source))
    theirs = np.stack([op(image).numpy() for _ in range(count)])

    def measures(images):
        first, last = images[:, :2, 0, 0].astype(int), images[:, :2, -1, -1].astype(int)
        return [*first.T, *(last - first).T, (images[:, 0, 4] == 200).argmin(axis=1)]

    for a, b in zip(measures(ours["x"]), measures(theirs), strict=True):
        distance = max(abs((a <= t).mean() - (b <= t).mean()) for t in np.unique([a, b]))
        assert distance < 0.05  # Kolmogorov-Smirnov, at a level of 0.1%.


@pytest.mark.parametrize("wrapping", ["plain", "iterable", "made in the worker"])
def test_inside_a_torch_data_loader_with_workers_it_is_refused(served, torch, wrapping):
    served.numbers(8)
    loader = served.loader(2)

    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(loader if wrapping == "iterable" else served.loader(2))

    dataset = loader if wrapping == "plain" else Wrapper()
    outer = torch.utils.data.DataLoader(
        dataset, batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    with pytest.raises(feedline.InvalidPipeline, match="Iterate over the loader itself"):
        list(outer)
    assert len(list(torch.utils.data.DataLoader(Wrapper(), batch_size=None))) == 4


def test_two_processes_train_through_one_server(served, tmp_path):
    for i in range(45):
        colour = (200, 30, i) if i % 2 else (30, 200, i)
        save(Image.new("RGB", (40, 30), colour), served.path / f"{i % 2}/{i}.jpg")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--standalone", "--local-addr", "127.0.0.1"]
    script = [ROOT / "tests/integration/ddp_trainer.py", served.name, tmp_path]
    env = {**os.environ, "FEEDLINE_SERVER": served.server.address, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(torchrun + script, env=env, check=True)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for ours, theirs in zip(first["epochs"], second["epochs"], strict=True):
        assert sorted(ours + theirs) == list(range(45))
    assert first["epochs"][0] != first["epochs"][1]
    assert first["weights"] == second["weights"]
    assert first["losses"][-1] < first["losses"][0] / 5


USES = {
    "torch": "assert torch.ones(3).sum() == 3",
    "tensorflow": "assert int(next(iter(tensorflow.data.Dataset.range(3, 5)))) == 3",
    "pyarrow": "assert pyarrow.array([1, 2]).sum().as_py() == 3",
    "grpc": "assert grpc.insecure_channel(sys.argv[1]).unary_unary("
    "'/feedline.v1.Loader/ListDatasets')(b'').endswith(b'data')",
}


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("library", USES)
def test_it_works_imported_before_or_after_another_library(served, library, first):
    served.numbers(10)
    imports = f"feedline, {library}" if first else f"{library}, feedline"
    script = f"""
        import sys, {imports}
        batches = iter(feedline.Loader(sys.argv[2], 2, server=sys.argv[1]))
        next(batches)
        {USES[library]}
        print(sum(int(batch["x"].sum()) for batch in batches))
    """
    assert output_of(python(script, served.server.address, served.name)) == "44"
