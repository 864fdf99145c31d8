"""Pixels, against Pillow's."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import feedline
from feedline import ops
from tests.integration.support import gap, photos, picture, save

BILINEAR = Image.Resampling.BILINEAR


def upright(path, mode="RGB"):
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert(mode)


def exif(orientation):
    data = Image.Exif()
    data[0x0112] = orientation
    return data


@pytest.mark.parametrize("size", [(224, 224), (37, 301), (500, 640), (5, 3)])
def test_resizing_is_within_two_levels_of_pillow(served, size):
    noise = np.random.default_rng(0).integers(0, 256, (333, 411, 3), np.uint8)
    files = [
        save(picture(500, 375), served.path / "a.jpg", subsampling="4:2:0"),
        save(picture(123, 456), served.path / "b.webp"),
        save(Image.fromarray(noise), served.path / "c.png"),
    ]
    for image, file in zip(served.images(ops.Resize(size)), files, strict=True):
        assert gap(image, upright(file).resize(size[::-1], BILINEAR)) <= 2


def test_the_eval_pipeline_is_within_two_levels_of_pillow(served):
    file = save(picture(500, 375), served.path / "a.jpg")
    [image] = served.images(ops.Resize(256, Image.BILINEAR), ops.CenterCrop(224))
    assert gap(image, upright(file).resize((341, 256), BILINEAR).crop((58, 16, 282, 240))) <= 2


def test_a_random_resized_crop_is_some_crop_resized_as_pillow_does(served):
    file = save(picture(40, 30), served.path / "a.jpg")
    whole = upright(file)
    crop = ops.RandomResizedCrop(9, scale=(1 / 3, 1 / 3), ratio=(1, 1))  # 20 by 20.
    boxes = [(x, y, x + 20, y + 20) for x in range(21) for y in range(11)]
    candidates = [whole.crop(box).resize((9, 9), BILINEAR) for box in boxes]
    for seed in range(5):
        [image] = served.images(crop, seed=seed)
        assert min(gap(image, candidate) for candidate in candidates) <= 2


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("side", [250, 140, 77])
def test_fine_stripes_are_antialiased(served, suffix, side):
    stripes = np.tile(np.array([0, 255], np.uint8), (1000, 500))
    file = save(Image.fromarray(stripes), served.path / f"a.{suffix}")
    [image] = served.images(ops.Resize(side))
    assert gap(image, upright(file).resize((side, side), BILINEAR)) <= 2
    assert np.ptp(image[:, 1:-1]) < 12


@pytest.mark.parametrize("orientation", range(1, 9))
def test_dct_scaling_stays_close_and_can_be_turned_off(served, orientation):
    file = save(picture(1603, 1205), served.path / "a.jpg", exif=exif(orientation))
    whole = upright(file)
    left, top = (whole.width - 1001) // 2, (whole.height - 1001) // 2
    expected = whole.crop((left, top, left + 1001, top + 1001)).resize((60, 60), BILINEAR)
    steps = ops.CenterCrop(1001), ops.Resize(60)
    [scaled] = served.images(*steps)
    [exact] = served.images(ops.Decode(dct_scaling=False), *steps)
    assert gap(exact, expected) <= 2
    assert not np.array_equal(scaled, exact)
    assert 10 * np.log10(255**2 / np.mean((scaled - np.asarray(expected, float)) ** 2)) > 48


def test_cmyk_ycck_and_grey_jpegs_share_a_batch(served):
    source = picture(64, 48)
    cmyk = save(source.convert("CMYK"), served.path / "a.jpg")
    grey = save(source.convert("L"), served.path / "c.jpg")
    # The same samples, declared as YCCK by the Adobe marker's last byte.
    data = bytearray(cmyk.read_bytes())
    data[data.index(b"Adobe") + 11] = 2
    ycck = served.path / "b.jpg"
    ycck.write_bytes(data)
    [batch] = served.loader(3, ops={"image": [ops.Decode()]}, layout="HWC")
    for image, file in zip(batch["image"], [cmyk, ycck, grey], strict=True):
        assert gap(image, upright(file)) <= 1
    assert np.abs(batch["image"][0] - np.asarray(source, float)).mean() < 15


@pytest.mark.parametrize("kept", [0.5, 0.97, 0])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_cut_or_empty_file_is_a_bad_sample_whatever_the_crop(served, suffix, kept):
    file = save(picture(300, 300), served.path / f"cat/torn.{suffix}")
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    loader = served.loader(1, ops={"image": [ops.RandomCrop(8)]})
    for epoch in range(20):
        with pytest.raises(feedline.BadSample, match=f"cat/torn.{suffix}"):
            loader.batch_at(epoch, 0)


def test_a_bad_sample_comes_in_its_turn_and_is_passed_only_on_request(served):
    photos(served.path, 3)
    (served.path / "class0/002.jpg").write_text("not an image")
    loader = served.loader(1, ops={"image": [ops.Resize((8, 8))]}, with_index=True)
    batches = iter(loader)
    assert next(batches)["__index__"] == 0
    with pytest.raises(feedline.BadSample, match=r"class0/002\.jpg"):
        next(batches)
    assert loader.state_dict()["position"] == 1
    assert next(batches)["__index__"] == 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_images_are_upright_before_cropping(served, suffix):
    source = picture(70, 50)
    files = [save(source, served.path / f"{i}.{suffix}", exif=exif(i)) for i in range(9)]
    for image, file in zip(served.images(ops.CenterCrop((30, 20))), files, strict=True):
        whole = upright(file)
        left, top = (whole.width - 20) // 2, (whole.height - 30) // 2
        assert gap(image, whole.crop((left, top, left + 20, top + 30))) == 0
    assert {image.shape for image in served.images(ops.Decode(apply_exif=False))} == {(50, 70, 3)}


def test_damaged_exif_means_unrotated(served):
    plain = save(picture(70, 50), served.path / "plain.jpg")
    good = exif(6).tobytes()
    for i, damaged in enumerate([good[:12], good[:10] + b"\xff" * 20, b"Exif\0\0junk"]):
        save(picture(70, 50), served.path / f"{i}.jpg", exif=damaged)
    assert [gap(image, upright(plain)) for image in served.images()] == [0] * 4


def test_a_16_bit_png_is_scaled_not_clipped(served):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    save(Image.fromarray(levels * 257), served.path / "a.png")
    [image] = served.images()
    assert gap(image, np.dstack([levels] * 3)) == 0


@pytest.mark.parametrize(
    ("mode", "pillow"),
    [("RGB", "RGB"), ("RGB_ALPHA", "RGBA"), ("GRAY", "L"), ("GRAY_ALPHA", "LA")],
)
def test_a_transparent_palette_png_has_exactly_the_channels_asked_for(served, mode, pillow):
    file = save(picture(20, 10).quantize(8), served.path / "a.png", transparency=3)
    [image] = served.images(ops.Decode(mode))
    assert gap(image, np.atleast_3d(upright(file, "RGBA").convert(pillow))) == 0


def test_files_are_decoded_by_content_not_by_name(served):
    source = picture(20, 10)
    for name, kind in [("a.JPEG", "PNG"), ("b.png", "WEBP"), ("c", "PNG")]:
        save(source, served.path / name, format=kind, lossless=True)
    assert [gap(image, source) for image in served.images()] == [0, 0, 0]


def test_a_field_with_no_ops_comes_as_stored(served):
    file = save(picture(20, 10), served.path / "a.jpg")
    [batch] = served.loader(4)
    assert batch == {"image": [file.read_bytes()]}
    assert Image.open(io.BytesIO(batch["image"][0])).size == (20, 10)


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("stack", [True, False])
def test_flip_layout_and_normalising_are_exact(served, layout, stack):
    photos(served.path, 3)
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    resize = ops.Resize((21, 34))
    pixels = np.stack(served.images(resize))[:, :, ::-1]
    expected = (pixels * np.float32(1 / 255) - mean) / std
    steps = [resize, ops.RandomHorizontalFlip(1), ops.ToDtype(np.float32, scale=True)]
    steps.append(ops.Normalize(mean, std))
    [batch] = served.loader(3, ops={"image": steps}, layout=layout, stack=stack)
    images = np.stack(batch["image"])
    assert images.dtype == np.float32
    assert gap(images if layout == "HWC" else images.transpose(0, 2, 3, 1), expected) == 0


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_padding_is_numpys(served, mode):
    source = np.asarray(picture(7, 6))
    save(Image.fromarray(source), served.path / "a.png")
    [image] = served.images(ops.RandomCrop((12, 11), padding=(1, 2, 3, 4), padding_mode=mode))
    assert gap(image, np.pad(source, ((2, 4), (1, 3), (0, 0)), mode)) == 0
