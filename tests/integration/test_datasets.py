"""Layouts and array files as people keep them."""

import gzip
import os
import shutil
import struct

import numpy as np
import pytest

import feedline
from feedline import ops
from tests.integration.support import photos, picture, save, values


def test_classes_are_numbered_as_torchvision_does_unless_pinned(served):
    for split, classes in [("train", ["1", "2", "10"]), ("val", ["1", "2"])]:
        for name in classes:
            save(picture(8, 8), served.path / split / name / "a.png")
    train = served.loader(9, "train")
    assert train.info.classes == ["1", "10", "2"]
    assert values(train, "label") == [[0, 1, 2]]
    assert values(served.loader(9, "val"), "label") == [[0, 1]]
    pinned = served.loader(9, "val", {"classes": train.info.classes})
    assert values(pinned, "label") == [[0, 2]]


def test_clutter_changes_neither_samples_nor_labels(served):
    photos(served.path / "clean", 4)
    messy = shutil.copytree(served.path / "clean", served.path / "messy")
    for name in [
        ".DS_Store", "README", "README.md", "class0/._000.jpg", "class1/Thumbs.db",
        "__MACOSX/class0/._000.jpg", "class0/notes.txt",
    ]:  # fmt: skip
        (messy / name).parent.mkdir(parents=True, exist_ok=True)
        (messy / name).write_text("clutter")
    save(picture(8, 8), messy / ".ipynb_checkpoints/a.jpg")
    save(picture(8, 8), messy / "class0/.ipynb_checkpoints/a.jpg")
    clean, cluttered = served.loader(9, "clean"), served.loader(9, "messy")
    assert cluttered.info == clean.info
    [a], [b] = clean, cluttered
    assert (a["image"], a["label"].tolist()) == (b["image"], b["label"].tolist())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["?", "i1", "<u2", ">i4", ">u8", ">f2", "<f4", ">f8", ">c8"])
def test_npy_reads_as_numpy_reads_it(served, dtype, order):
    array = np.random.default_rng(0).integers(0, 100, (7, 3, 2)).astype(dtype, order=order)
    np.save(served.path / "x.npy", array)
    [batch] = served.loader(7, shuffle=True, with_index=True)
    assert batch["x"].dtype == np.dtype(dtype).newbyteorder("=")
    assert np.array_equal(batch["x"], array[batch["__index__"]])


def test_only_the_fields_asked_for_come_stacked_as_asked(served):
    np.save(served.path / "a.npy", np.arange(6).reshape(3, 2))
    np.save(served.path / "b.npy", np.arange(3.0))
    np.save(served.path / "name.npy", np.array(["猫", "", "cat"]))
    loader = served.loader(3, fields=["a", "name"], stack={"a": False})
    assert loader.info.schema == {
        "a": feedline.Field("int64", (2,)),
        "name": feedline.Field("str", ()),
    }
    [batch] = loader
    assert [row.tolist() for row in batch.pop("a")] == [[0, 1], [2, 3], [4, 5]]
    assert batch == {"name": ["猫", "", "cat"]}


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_idx_pairs_images_with_labels(served, suffix, pack):
    images = np.random.default_rng(0).integers(0, 256, (5, 6, 7), np.uint8)
    files = {
        "images-idx3": struct.pack(">4I", 0x803, 5, 6, 7) + images.tobytes(),
        "labels-idx1": struct.pack(">2I", 0x801, 5) + bytes([9, 8, 7, 6, 5]),
    }
    for name, data in files.items():
        (served.path / f"train-{name}-ubyte{suffix}").write_bytes(pack(data))
    [batch] = served.loader(5, "train")
    assert np.array_equal(batch["image"], images)
    assert (batch["label"].dtype, batch["label"].tolist()) == (np.int64, [9, 8, 7, 6, 5])
    [batch] = served.loader(5, ops={"image": [ops.ToDtype("float32")]})
    assert np.array_equal(batch["image"], images[:, None])


@pytest.mark.parametrize("passes", [0, 3])
@pytest.mark.parametrize("change", ["replace", "truncate", "delete"])
def test_a_changed_file_is_an_error_even_when_cached(served, change, passes):
    file = save(picture(50, 50), served.path / "a.png", compress_level=0)
    loader = served.loader(1, ops={"image": [ops.Decode()]})
    for epoch in range(passes):
        loader.batch_at(epoch, 0)
    if change == "replace":
        os.replace(save(picture(50, 50, 1), served.path / "b.png", compress_level=0), file)
    elif change == "truncate":
        os.truncate(file, 100)
    else:
        file.unlink()
    with pytest.raises(feedline.StateMismatch, match=r"a\.png"):
        loader.batch_at(9, 0)


def test_names_that_are_not_text_do_no_harm(served):
    folder = served.path / os.fsdecode(b"caf\xe9 \x1b[2J")
    folder.mkdir()
    (folder / os.fsdecode(b"\xff\n.jpg")).write_text("broken")
    loader = served.loader(1, ops={"image": [ops.Decode()]})
    assert loader.info.classes == [r"caf\xe9 \x1b[2J"]
    assert (
        served.loader(1, options={"classes": os.listdir(served.path)}).info == served.loader(1).info
    )
    with pytest.raises(feedline.BadSample, match=r"\\xff\\x0a\.jpg"):
        list(loader)
