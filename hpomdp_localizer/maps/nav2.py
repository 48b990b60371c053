"""Nav2's map format: a YAML file and the image that it names."""

from __future__ import annotations

import re
import warnings
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from hpomdp_localizer.arrays import Bytes, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import (
    FREE,
    MAX_PIXELS,
    OCCUPIED,
    RESOLUTIONS,
    UNKNOWN,
    OccupancyMap,
    check_size,
)

_FREE_GREY, _UNKNOWN_GREY, _OCCUPIED_GREY = 254, 205, 0  # as map_saver writes them
_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "GIF", "TIFF")  # PPM is Pillow's name for PGM too
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def read_map(path: str | Path) -> OccupancyMap:
    """Read the map that a Nav2 YAML file describes."""
    return parse_map(Field.read(path))


def parse_map(document: Field) -> OccupancyMap:
    """The map that a Nav2 YAML document describes. Keys that Nav2 ignores are ignored."""
    image = document.get("image")
    resolution = document.get("resolution").number(*RESOLUTIONS)
    origin = Pose(*document.get("origin").numbers("x", "y", "yaw"))
    occupancy_of_grey = _occupancy_table(document)
    grey, transparent = _read_image(image)
    pixels = occupancy_of_grey[grey[::-1]]
    if transparent is not None:
        pixels[transparent[::-1]] = UNKNOWN
    return OccupancyMap(pixels, resolution, origin)


def write_map(path: str | Path, occupancy: OccupancyMap) -> None:
    """Write a trinary map: the YAML file at `path`, and a PNG of the same name beside it."""
    image = Path(path).with_suffix(".png")
    grey = np.full(occupancy.pixels.shape, _UNKNOWN_GREY, np.uint8)
    grey[occupancy.free], grey[occupancy.occupied] = _FREE_GREY, _OCCUPIED_GREY
    document = {
        "image": image.name,
        "mode": "trinary",
        "resolution": float(occupancy.resolution),
        "origin": [float(value) for value in occupancy.origin],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    with replacing(path) as yaml_scratch, replacing(image) as image_scratch:
        Image.fromarray(grey[::-1]).save(image_scratch)
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
        yaml_scratch.write_text(text, "utf-8")


def _occupancy_table(document: Field) -> NDArray[np.int8]:
    """(256,) the occupancy that each grey stands for."""
    mode = document.get("mode", "trinary").choice("mode", ("trinary", "scale", "raw"))
    negate = document.get("negate").choice("value", _YES + _NO) in _YES
    free = document.get("free_thresh").number(0, 1)
    occupied = document.get("occupied_thresh").number(0, 1)
    grey = np.arange(256)
    if mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    if free > occupied:
        raise document.error("free_thresh is above occupied_thresh")
    if negate:
        grey = 255 - grey
    darkness = (255 - grey) / 255
    if mode == "scale":
        table = np.rint(np.interp(darkness, (free, occupied), (FREE, OCCUPIED)))
    else:
        # map_saver's default free_thresh would read its own grey for unknown as free.
        table = np.where((darkness <= free) & (grey != _UNKNOWN_GREY), FREE, UNKNOWN)
    table[darkness >= occupied] = OCCUPIED
    return table.astype(np.int8)


def _read_image(name: Field) -> tuple[Bytes, Mask | None]:
    """The image's greys from the top row down, and which pixels are not fully opaque, if any."""
    path = name.path()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # we set the limit
            with _open_image(path) as image:
                check_size(image.height, image.width)
                return _greys(image)
    except Image.DecompressionBombError as error:
        raise name.error(f"{path} has more than {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise name.error(f"{path} is not a PGM, PNG, BMP, JPEG, GIF or TIFF image") from error
    except HpomdpError as error:
        raise name.error(str(error)) from error
    except (OSError, SyntaxError, ValueError) as error:  # Pillow has all three for a broken file
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
        raise name.error(f"{path}: {cause}") from error


def _open_image(path: Path) -> Image.Image:
    """Pillow reads a PGM that is saved as text only from 9.2 on, and Ubuntu 22.04 has 9.0."""
    with path.open("rb") as file:
        if file.read(2) != b"P2":
            return Image.open(path, formats=_FORMATS)
        *header, body = re.sub(rb"#[^\r\n]*", b"", file.read()).split(maxsplit=3)
    width, height, white = map(int, header)
    check_size(height, width)
    if not 0 < white < 2**16 or re.search(rb"[^\d\s]", body):
        raise ValueError("its greys are not whole numbers below 65,536")
    greys = np.fromstring(body, np.float32, sep=" ")[: height * width].reshape(height, width)
    return Image.fromarray(np.rint(greys.clip(0, white) * 255 / white).astype(np.uint8))


def _greys(image: Image.Image) -> tuple[Bytes, Mask | None]:
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        return (np.asarray(image) >> 8).astype(np.uint8), None
    if "A" in image.getbands() or "transparency" in image.info:
        coloured = image.convert("RGBA")
        return np.asarray(coloured.convert("L")), np.asarray(coloured.getchannel("A")) < 255
    return np.asarray(image.convert("L")), None
