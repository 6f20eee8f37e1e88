"""Picture files as cameras, screenshots and editors make them."""

import base64
import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageOps


def noise(width, height, seed=0, channels=3):
    """Blotches with hard edges, so that every filter and every turn gives other bytes."""
    cells = np.random.default_rng(seed).integers(0, 256, (height // 3 + 1, width // 3 + 1, channels), np.uint8)
    return Image.fromarray(cells.repeat(3, 0).repeat(3, 1)[:height, :width])


def saved(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def part(file, **more):
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(file).decode()}", **more},
    }


def shown(file):
    """As a viewer shows it on a white page."""
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if picture.mode == "I;16":  # Pillow would clip these
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")


def png(width, height, rows, depth=8, colour=2, interlaced=False):
    """For the kinds that Pillow does not write. `rows` are bytes."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def interlaced_png(pixels):
    passes = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
    rows = [row.tobytes() for x, y, across, down in passes for row in pixels[y::down, x::across]]
    return png(pixels.shape[1], pixels.shape[0], rows, interlaced=True)


def turned(orientation, endian=">"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x10F], exif[0x112] = "A camera", orientation
    return exif.tobytes()


def kinds(width, height):
    """Files by name."""
    rgb, rgba = noise(width, height), noise(width, height, channels=4)
    deep = np.random.default_rng(1).integers(0, 65536, (height, width, 4)).astype(">u2")
    jpeg = saved(rgb, "JPEG")
    scan = jpeg.index(b"\xff\xda")
    thumbnail = b"JFXX\0\x10" + saved(noise(8, 8), "JPEG")
    files = {
        "baseline.jpg": jpeg,
        "progressive.jpg": saved(rgb, "JPEG", progressive=True),
        "444.jpg": saved(rgb, "JPEG", subsampling=0, restart_marker_rows=1),
        "rgb.jpg": saved(rgb, "JPEG", keep_rgb=True),
        "grey.jpg": saved(rgb.convert("L"), "JPEG"),
        "cmyk.jpg": saved(Image.frombytes("CMYK", rgba.size, rgba.tobytes()), "JPEG"),
        "with a video after it.jpg": jpeg + b"\0\0\0\x18ftypmp42" + bytes(99),
        "stray bytes.jpg": jpeg[:scan] + b"\0\1\xff" + jpeg[scan:],
        "thumbnail.jpg": jpeg[:2] + b"\xff\xe0" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + jpeg[2:],
        "two pictures.jpg": saved(rgb, "MPO", save_all=True, append_images=[noise(9, 9)]),
        "rgb.png": saved(rgb),
        "alpha.png": saved(rgba),
        "grey.png": saved(rgb.convert("L")),
        "grey alpha.png": saved(rgba.convert("LA")),
        "one bit.png": saved(rgb.convert("1")),
        "palette.png": saved(rgb.quantize(13), transparency=2),
        "clear colour.png": saved(rgb, transparency=rgb.getpixel((0, 0))),
        "16 bits.png": png(width, height, [row[:, :3].tobytes() for row in deep], 16),
        "16 bits alpha.png": png(width, height, [row.tobytes() for row in deep], 16, 6),
        "16 bits grey.png": png(width, height, [row[:, 0].tobytes() for row in deep], 16, 0),
        "interlaced.png": interlaced_png(np.asarray(rgb)),
        "lossy.webp": saved(rgb, "WEBP"),
        "lossless.webp": saved(rgba, "WEBP", lossless=True),
        "alpha.webp": saved(rgba, "WEBP"),
        "animated.webp": saved(rgb, "WEBP", save_all=True, append_images=[noise(width, height, 1)]),
    }
    for orientation in range(1, 9):
        stored = noise(height, width) if orientation > 4 else rgb
        files[f"turned {orientation}.jpg"] = saved(stored, "JPEG", exif=turned(orientation, "<>"[orientation % 2]))
    for kind in ("PNG", "WEBP"):
        files[f"turned.{kind.lower()}"] = saved(noise(height, width), kind, exif=turned(6))
    return files
