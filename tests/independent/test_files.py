"""Holds `kernelscope grab` to decoders that share no code with it.

    KERNELSCOPE_BINARY=target/release/kernelscope KERNELSCOPE_TEST_DATA=DIR \\
        python3 tests/independent/test_files.py

DIR/files holds the sample files. Without it, only the generated files are tested.
Pictures are compared as RGBA in 0..1, and tolerances are in 8-bit levels at every depth.
"""

import functools
import os
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[Any]

BINARY = os.environ.get("KERNELSCOPE_BINARY", "target/release/kernelscope")
DATA = os.environ.get("KERNELSCOPE_TEST_DATA")


@dataclass(frozen=True)
class Tolerance:
    worst: float
    mean: float


# Half a 16-bit step, and room for single-precision arithmetic.
EXACT = Tolerance(0.51 / 257, 0.51 / 257)
# Ten or twelve bits may be widened by repeating them: within one 16-bit step of the true ratio.
WIDENED = Tolerance(1 / 257, 0.51 / 257)
# Where a format leaves the rounding to the decoder.
ROUNDED = Tolerance(1, 0.5)
# Decoders differ in their inverse DCT, chroma filter and fixed-point matrix.
LOSSY = Tolerance(6, 0.5)
# A fixed-point matrix against a real one. A wrong matrix or range costs over 10.
YUV = Tolerance(2, 0.6)
# Two 10-bit levels. Passing through eight bits costs 0.25 on average.
DEEP_YUV = Tolerance(0.5, 0.15)

# The weights of red and blue in luma.
BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)
LEFT, CENTRE, TOP_LEFT = (0, 0.5), (0.5, 0.5), (0, 0)


def ffmpeg(*arguments: object, feed: bytes = b"") -> bytes:
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(
        command, input=feed, stdout=subprocess.PIPE, check=True
    ).stdout


def rgba(pixels: Pixels, peak: float | None = None) -> Pixels:
    if peak is None:
        peak = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    unit = np.atleast_3d(np.nan_to_num(pixels.astype(np.float64) / peak).clip(0, 1))
    if unit.shape[2] in (1, 3):
        unit = np.dstack([unit, np.ones(unit.shape[:2])])
    return unit[..., [0, 0, 0, 1]] if unit.shape[2] == 2 else unit


def from_yuv(
    planes: Pixels, bits: int, matrix: tuple[float, float], full: bool
) -> Pixels:
    """The standards' own equations, on three planes of the same size."""
    y, u, v = planes.astype(np.float64)
    step, peak = 2 ** (bits - 8), 2**bits - 1
    y = y / peak if full else (y - 16 * step) / (219 * step)
    u, v = ((plane - 128 * step) / (peak if full else 224 * step) for plane in (u, v))
    kr, kb = matrix
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    return rgba(np.dstack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]))


def untagged_matrix(width: int, height: int) -> tuple[float, float]:
    return BT709 if width >= 1280 or height > 576 else BT601


def read_pillow(path: Path, frame: int = 0) -> Pixels:
    with Image.open(path) as image:
        image.seek(frame)
        return rgba(np.asarray(ImageOps.exif_transpose(image).convert("RGBA")))


def read_tiff(path: Path) -> tuple[Pixels, bool]:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        pixels, bits = page.asarray(), page.bitspersample
        kind = tifffile.PHOTOMETRIC(page.photometric).name
        if page.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        is_premultiplied = page.extrasamples[:1] == (1,)
        if kind == "PALETTE":
            # The entries have 16 bits, of which an 8-bit picture keeps the upper half.
            return rgba(
                (np.asarray(page.colormap).T[pixels] >> 8).astype(np.uint8)
            ), False
    if kind == "SEPARATED":
        light = 1 - pixels / 255
        return rgba(light[..., :3] * light[..., 3:]), False
    if pixels.dtype == np.int16:
        pixels = pixels.astype(np.int32) + (32768 if pixels.min() < 0 else 0)
    peak = 1 if pixels.dtype.kind == "f" else 2**bits - 1
    if kind == "MINISWHITE":
        pixels = peak - pixels.astype(np.float64)
    if is_premultiplied:
        alpha = np.where(pixels[..., -1:] > 0, pixels[..., -1:], peak) / peak
        pixels = np.dstack([np.floor(pixels[..., :-1] / alpha + 0.5), pixels[..., -1]])
    return rgba(pixels, peak), bits > 8


def upsampled(
    plane: Pixels, size: tuple[int, int], siting: tuple[float, float]
) -> Pixels:
    """Linear between its samples. A siting is from 0, on the first pixel, to 1."""
    for axis, pixels, place in [(1, size[0], siting[0]), (0, size[1], siting[1])]:
        step = round(pixels / plane.shape[axis])
        known = np.arange(plane.shape[axis]) * step + place * (step - 1)
        line = functools.partial(np.interp, np.arange(pixels), known)
        plane = np.apply_along_axis(line, axis, plane)
    return plane


def read_y4m(path: Path, frame: int = 0) -> tuple[Pixels, bool]:
    """ffmpeg unpacks the planes."""
    with path.open("rb") as file:
        header = file.readline().decode()
    fields = {field[0]: field[1:] for field in header.split()[1:]}
    width, height, form = int(fields["W"]), int(fields["H"]), fields.get("C", "420")
    bits = int(form[4:]) if form[4:].isdigit() else 8
    raw = ffmpeg("-i", path, "-vf", f"select=eq(n\\,{frame})", "-f", "rawvideo", "-")
    samples = np.frombuffer(raw, "<u2" if bits > 8 else "u1")
    down = 2 if form.startswith("420") else 1
    chroma = samples[width * height :].reshape(2, -(-height // down), -1)
    siting = {"420": CENTRE, "420jpeg": CENTRE, "420paldv": TOP_LEFT}.get(form, LEFT)
    chroma = [upsampled(plane, (width, height), siting) for plane in chroma]
    planes = np.stack([samples[: width * height].reshape(height, width), *chroma])
    full = "XCOLORRANGE=FULL" in header
    return from_yuv(planes, bits, untagged_matrix(width, height), full), bits > 8


def reference(path: Path) -> tuple[Pixels, bool, Tolerance]:
    """The picture, whether it has more than eight bits, and how near to it is near enough."""
    if path.suffix == ".png":
        # Pillow narrows 16-bit colour; libpng does not.
        pixels = imagecodecs.png_decode(path.read_bytes())
        return rgba(pixels), pixels.dtype == np.uint16, EXACT
    if path.suffix in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as tiff:
            limit = WIDENED if tiff.pages.first.bitspersample in (10, 12) else EXACT
        return *read_tiff(path), ROUNDED if "cmyk" in path.name else limit
    if path.suffix == ".y4m":
        pixels, deep = read_y4m(path)
        return pixels, deep, DEEP_YUV if deep else YUV
    with Image.open(path) as image:
        if image.mode == "I":
            return rgba(np.asarray(image), 65535), True, EXACT
    if path.suffix == ".jpg" or (
        path.suffix == ".webp" and b"VP8 " in path.read_bytes()
    ):
        return read_pillow(path), False, LOSSY
    # Five and six bits are widened by rounding or by truncating.
    return read_pillow(path), False, ROUNDED if "565" in path.name else EXACT


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "grabbed.png"

    def grab(self, path: Path, frame: int) -> "subprocess.CompletedProcess[str]":
        self.out.unlink(missing_ok=True)
        command = [
            BINARY,
            "grab",
            str(path),
            "--frame",
            str(frame),
            "--out",
            str(self.out),
        ]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=60, check=False
        )

    def agrees(
        self,
        path: Path,
        wanted: Pixels,
        limit: Tolerance,
        deep: bool = False,
        frame: int = 0,
    ) -> None:
        done = self.grab(path, frame)
        self.assertEqual(done.returncode, 0, done.stderr)
        pixels = imagecodecs.png_decode(self.out.read_bytes())
        self.assertEqual(pixels.dtype, np.uint16 if deep else np.uint8)
        came = rgba(pixels)
        self.assertEqual(came.shape, wanted.shape)
        error = np.abs(came - wanted) * 255
        if path.suffix == ".gif" or (
            path.suffix == ".webp" and b"ANMF" in path.read_bytes()
        ):
            # An animation's canvas has no defined colour where it is transparent.
            error[wanted[..., 3] == 0, :3] = 0
        y, x, _ = np.unravel_index(error.argmax(), error.shape)
        worst, mean = error.max(), error[..., :3].mean()
        if worst > limit.worst + 1e-9 or mean > limit.mean:
            self.fail(
                f"frame {frame}: worst {worst:.3f} and mean {mean:.3f}, over {limit}; ({x}, {y}) "
                f"is {(came[y, x] * 255).round(2)}, not {(wanted[y, x] * 255).round(2)}"
            )

    def refuses(self, path: Path, frame: int, words: str) -> None:
        done = self.grab(path, frame)
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertIn(words, done.stderr)
        self.assertFalse(self.out.exists())


@unittest.skipUnless(DATA, "set KERNELSCOPE_TEST_DATA to the folder that holds files/")
class Samples(Case):
    def files(self, *suffixes: str) -> list[Path]:
        found = sorted(Path(DATA or "", "files").rglob("*"))
        found = [
            path for path in found if path.is_file() and path.name != "SOURCES.txt"
        ]
        found = [path for path in found if not suffixes or path.suffix in suffixes]
        self.assertTrue(found, f"{DATA}/files has no such samples")
        return found

    def test_every_file(self) -> None:
        for path in self.files():
            with self.subTest(path.name):
                wanted, deep, limit = reference(path)
                self.agrees(path, wanted, limit, deep)

    def test_later_frames_of_animations(self) -> None:
        for path in self.files(".gif", ".webp"):
            with self.subTest(path.name), Image.open(path) as image:
                count = getattr(image, "n_frames", 1)
                for frame in range(1, count):
                    self.agrees(
                        path, read_pillow(path, frame), reference(path)[2], frame=frame
                    )
                self.refuses(path, count, "has no frame")


def pattern(width: int, height: int, frame: int = 0, bits: int = 8) -> Pixels:
    """YUV planes that show a turn, a mirror, a wrong frame and a wrong matrix.

    Chroma is flat, so that no decoder's choice of chroma filter needs a tolerance.
    """
    y, x = np.mgrid[:height, :width]
    luma = 70 + 60 * x / width + 25 * y / height + 6 * frame
    planes = np.stack([luma, np.full_like(luma, 100), np.full_like(luma, 165)])
    return np.asarray((planes * 2 ** (bits - 8)).round(), "<u2" if bits > 8 else "u1")


def packed(planes: Pixels, across: int = 2, down: int = 2) -> bytes:
    return bytes(planes[0].tobytes() + planes[1:, ::down, ::across].tobytes())


# Lossless, so that the planes that went in are the reference.
H264 = "-c:v libx264 -qp 0 -preset ultrafast"
VP9 = "-c:v libvpx-vp9 -lossless 1"
FFV1 = "-c:v ffv1"
FRAMES = 6


class Video(Case):
    def encode(
        self, name: str, options: str, width: int = 64, height: int = 48, bits: int = 8
    ) -> Path:
        form = "yuv420p" if bits == 8 else f"yuv420p{bits}le"
        raw = b"".join(
            packed(pattern(width, height, frame, bits)) for frame in range(FRAMES)
        )
        source = f"-f rawvideo -pix_fmt {form} -s {width}x{height} -r 25 -i -"
        ffmpeg(*source.split(), *options.split(), self.folder / name, feed=raw)
        return self.folder / name

    def shows(
        self,
        path: Path,
        frame: int,
        size: tuple[int, int] = (64, 48),
        bits: int = 8,
        matrix: tuple[float, float] = BT601,
        full: bool = False,
    ) -> None:
        wanted = from_yuv(pattern(*size, frame, bits), bits, matrix, full)
        self.agrees(path, wanted, DEEP_YUV if bits > 8 else YUV, bits > 8, frame)

    def test_containers(self) -> None:
        for kind, codec in {
            "mp4": H264,
            "mov": H264,
            "mkv": H264,
            "webm": VP9,
            "avi": FFV1,
        }.items():
            with self.subTest(kind):
                path = self.encode(f"clip.{kind}", codec)
                self.shows(path, FRAMES - 1)
                self.refuses(path, FRAMES, "has no frame")

    def turned(self, path: Path, clockwise: int) -> Path:
        """The track's matrix is written here, because ffmpeg's option for it differs by version."""
        clip = path.read_bytes()
        start = clip.index(b"tkhd") + 44
        cos, sin = {1: (0, 1), 2: (-1, 0), 3: (0, -1)}[clockwise]
        matrix = (np.array([cos, sin, 0, -sin, cos]) << 16).astype(">i4").tobytes()
        turned = self.folder / "turned.mp4"
        turned.write_bytes(clip[:start] + matrix + clip[start + len(matrix) :])
        return turned

    def test_rotation(self) -> None:
        clip = self.encode("clip.mp4", H264)
        upright = from_yuv(pattern(64, 48), 8, BT601, False)
        for clockwise in (1, 2, 3):
            with self.subTest(degrees=90 * clockwise):
                self.agrees(
                    self.turned(clip, clockwise), np.rot90(upright, -clockwise), YUV
                )

    def test_tags_decide_matrix_and_range(self) -> None:
        for size, options, matrix, full in [
            ((64, 48), "-colorspace bt709", BT709, False),
            ((64, 48), "-color_range pc", BT601, True),
            ((64, 48), "-colorspace bt709 -color_range pc", BT709, True),
            ((1280, 16), "-colorspace smpte170m", BT601, False),
        ]:
            # Tagged in a second step, because newer ffmpegs convert to the tags while encoding.
            plain = self.encode("plain.mkv", FFV1, *size)
            with self.subTest(options):
                ffmpeg(
                    "-i",
                    plain,
                    "-c",
                    "copy",
                    *options.split(),
                    self.folder / "tagged.mkv",
                )
                self.shows(
                    self.folder / "tagged.mkv", 0, size, matrix=matrix, full=full
                )

    def test_chroma_lies_where_the_file_says(self) -> None:
        chroma = np.random.default_rng(5).integers(100, 156, (2, 24, 32), np.uint8)
        luma = np.full((48, 64), 128, np.uint8)
        raw = luma.tobytes() + chroma.tobytes()
        source = "-f rawvideo -pix_fmt yuv420p -s 64x48 -i -"
        for tag, form, siting in [
            (0, "420mpeg2", LEFT),
            (1, "420jpeg", CENTRE),
            (2, "420paldv", TOP_LEFT),
        ]:
            with self.subTest(form):
                planes = [upsampled(plane, (64, 48), siting) for plane in chroma]
                wanted = from_yuv(np.stack([luma, *planes]), 8, BT601, False)
                self.agrees(self.y4m(form, (64, 48), [raw]), wanted, ROUNDED)
                path = self.folder / "clip.mp4"
                options = (
                    f"{source} {H264} -bsf:v h264_metadata=chroma_sample_loc_type={tag}"
                )
                ffmpeg(*options.split(), path, feed=raw)
                self.agrees(path, wanted, YUV)
                for clockwise in (1, 2, 3):
                    self.agrees(
                        self.turned(path, clockwise), np.rot90(wanted, -clockwise), YUV
                    )

    def test_limited_range_greys(self) -> None:
        for form, bits in [("gray", 8), ("gray10le", 10)]:
            with self.subTest(form):
                step = 2 ** (bits - 8)
                grey = np.linspace(16 * step, 235 * step, 64 * 48).reshape(48, 64)
                grey = grey.astype("<u2" if bits > 8 else "u1")
                wanted = rgba((grey - 16.0 * step) / (219 * step))
                name = f"mono{bits if bits > 8 else ''} XCOLORRANGE=LIMITED"
                plain = self.y4m(name, (64, 48), [grey.tobytes()])
                ffmpeg("-i", plain, *FFV1.split(), self.folder / "clip.mkv")
                for path in (plain, self.folder / "clip.mkv"):
                    self.agrees(path, wanted, Tolerance(0.51, 0.3), bits > 8)

    def test_full_range_h264(self) -> None:
        tags = "-bsf:v h264_metadata=video_full_range_flag=1:matrix_coefficients=1"
        self.shows(
            self.encode("clip.mp4", f"{H264} {tags}"), 0, matrix=BT709, full=True
        )

    def test_size_decides_an_untagged_matrix(self) -> None:
        for size in [(1278, 16), (1280, 16), (16, 576), (16, 578)]:
            for name, options in [("clip.mp4", H264), ("clip.y4m", "")]:
                with self.subTest(name, size=size):
                    path = self.encode(name, options, *size)
                    self.shows(path, 0, size, matrix=untagged_matrix(*size))

    def test_ten_bits_are_kept(self) -> None:
        for name, options in [
            ("clip.mp4", H264),
            ("clip.webm", VP9),
            ("clip.y4m", "-strict -1"),
        ]:
            with self.subTest(name):
                self.shows(self.encode(name, options, bits=10), 1, bits=10)

    def test_ten_bits_in_full_range(self) -> None:
        tag = "-bsf:v h264_metadata=video_full_range_flag=1"
        self.shows(
            self.encode("clip.mp4", f"{H264} {tag}", bits=10), 1, bits=10, full=True
        )

    def test_odd_sizes(self) -> None:
        for size, bits in [((65, 47), 8), ((65, 47), 10), ((64, 47), 8), ((1, 1), 8)]:
            with self.subTest(size=size, bits=bits):
                self.shows(self.encode("clip.mkv", FFV1, *size, bits), 1, size, bits)

    def test_a_variable_rate_invents_no_frames(self) -> None:
        for name in ["clip.mp4", "clip.mkv"]:
            with self.subTest(name):
                path = self.encode(
                    name, f"-vf setpts=N*N*3 -fps_mode passthrough {H264}"
                )
                for frame in (2, FRAMES - 1):
                    self.shows(path, frame)
                self.refuses(path, FRAMES, "has no frame")

    def test_a_cut_clip_plays_as_far_as_it_goes_and_says_so(self) -> None:
        for name, options in [
            ("clip.y4m", ""),
            ("clip.mkv", FFV1),
            ("clip.avi", "-c:v rawvideo"),
            ("clip.mp4", f"{H264} -g 1 -movflags +faststart"),
        ]:
            with self.subTest(name):
                path = self.encode(name, options, 320, 240)
                path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
                self.shows(path, 1, (320, 240))
                self.refuses(path, FRAMES - 1, "cut off")

    def test_an_mp4_without_its_index_is_refused(self) -> None:
        path = self.encode("clip.mp4", H264)
        path.write_bytes(path.read_bytes().partition(b"moov")[0][:-4])
        self.refuses(path, 0, "cut off")

    def y4m(self, form: str, size: tuple[int, int], frames: list[bytes]) -> Path:
        """Written here, because ffmpeg 5.1 writes short frames at some odd sizes."""
        header = f"YUV4MPEG2 W{size[0]} H{size[1]} F25:1 Ip A1:1 C{form}\n".encode()
        path = self.folder / "clip.y4m"
        path.write_bytes(header + b"".join(b"FRAME\n" + frame for frame in frames))
        return path

    def test_y4m_colour_forms(self) -> None:
        for form, bits, across, down in [
            ("420jpeg", 8, 2, 2),
            ("422", 8, 2, 1),
            ("444", 8, 1, 1),
            ("411", 8, 4, 1),
            ("420p10", 10, 2, 2),
            ("422p12", 12, 2, 1),
            ("420p16", 16, 2, 2),
        ]:
            for size in [(64, 48), (65, 47)]:
                with self.subTest(form, size=size):
                    frames = [
                        packed(pattern(*size, n, bits), across, down) for n in range(2)
                    ]
                    self.shows(self.y4m(form, size, frames), 1, size, bits)

    def test_y4m_greys(self) -> None:
        for form, bits in [("mono", 8), ("mono10", 10), ("mono12", 12), ("mono16", 16)]:
            with self.subTest(form):
                grey = np.linspace(0, 2**bits - 1, 65 * 47).reshape(47, 65)
                grey = grey.astype("<u2" if bits > 8 else "u1")
                path = self.y4m(form, (65, 47), [grey.tobytes()])
                self.agrees(
                    path,
                    rgba(grey, 2**bits - 1),
                    WIDENED if bits in (10, 12) else EXACT,
                    bits > 8,
                )

    def test_y4m_keeps_alpha(self) -> None:
        planes = pattern(64, 48)
        alpha = (np.arange(48 * 64) % 256).astype(np.uint8).reshape(48, 64)
        wanted = from_yuv(planes, 8, BT601, False)
        wanted[..., 3] = alpha / 255
        path = self.y4m("444alpha", (64, 48), [planes.tobytes() + alpha.tobytes()])
        self.agrees(path, wanted, YUV)

    def test_a_cut_y4m_of_a_rare_form_says_so(self) -> None:
        frame = packed(pattern(64, 48), 4, 1)
        path = self.y4m("411", (64, 48), [frame, frame[:100]])
        self.shows(path, 0)
        self.refuses(path, 1, "cut off")


class Images(Case):
    def test_animations_by_frame(self) -> None:
        # Few colours, so that a GIF is lossless too; one patch changes, so frames are partial.
        frames = [
            np.random.default_rng(1).choice([0, 90, 255], (21, 33, 3)).astype(np.uint8)
        ]
        for number in range(1, 4):
            frames.append(frames[-1].copy())
            frames[-1][number : number + 5, 6 * number : 6 * number + 7] = 50 * number
        first, *rest = map(Image.fromarray, frames)
        for name in ["moving.gif", "moving.png", "moving.webp"]:
            with self.subTest(name):
                path = self.folder / name
                first.save(
                    path, save_all=True, append_images=rest, duration=40, lossless=True
                )
                for number, frame in enumerate(frames):
                    self.agrees(path, rgba(frame), EXACT, frame=number)
                self.refuses(path, len(frames), "has no frame")

    def test_a_deep_apng_keeps_its_depth(self) -> None:
        frames = (
            np.random.default_rng(2).integers(0, 65536, (2, 9, 11, 3)).astype("<u2")
        )
        path = self.folder / "moving.png"
        options = "-f rawvideo -pix_fmt rgb48le -s 11x9 -i - -f apng"
        ffmpeg(*options.split(), path, feed=frames.tobytes())
        for number, frame in enumerate(frames):
            self.agrees(path, rgba(frame), EXACT, True, number)

    def floats(self, channels: int) -> Pixels:
        values = (
            np.random.default_rng(3).uniform(-0.5, 1.5, (9, 11, channels)).astype("<f4")
        )
        values[0, :3, 0] = np.nan, np.inf, -np.inf
        return values

    def test_exr(self) -> None:
        for form, order in [("gbrpf32le", [1, 2, 0]), ("gbrapf32le", [1, 2, 0, 3])]:
            with self.subTest(form):
                values, path = self.floats(len(order)), self.folder / "float.exr"
                raw = np.moveaxis(values, -1, 0)[order].tobytes()
                options = f"-f rawvideo -pix_fmt {form} -s 11x9 -i - -compression zip16"
                ffmpeg(*options.split(), path, feed=raw)
                if len(order) == 4:
                    values[..., :3] /= np.where(values[..., 3:] > 0, values[..., 3:], 1)
                self.agrees(path, rgba(values), EXACT, True)

    def test_grey_exr(self) -> None:
        values, path = self.floats(1), self.folder / "grey.exr"
        options = "-f rawvideo -pix_fmt grayf32le -s 11x9 -i -"
        ffmpeg(*options.split(), path, feed=values.tobytes())
        self.agrees(path, rgba(values), EXACT, True)

    def test_hdr(self) -> None:
        values = np.random.default_rng(4).uniform(0, 1.5, (9, 11, 3)).astype(np.float32)
        path = self.folder / "float.hdr"
        path.write_bytes(imagecodecs.rgbe_encode(values))
        self.agrees(path, rgba(imagecodecs.rgbe_decode(path.read_bytes())), EXACT, True)

    def test_a_tiffs_thumbnail_is_passed_over(self) -> None:
        whole = np.random.default_rng(6).integers(0, 256, (9, 11, 3), np.uint8)
        for below in (0, 1):
            with self.subTest(subifds=below):
                path = self.folder / "with-thumbnail.tif"
                with tifffile.TiffWriter(path) as tiff:
                    tiff.write(
                        whole[::2, ::2], subfiletype=1, subifds=below, metadata=None
                    )
                    tiff.write(whole, metadata=None)
                self.agrees(path, rgba(whole), EXACT)

    def test_a_tiff_that_ffmpeg_would_turn_green_is_refused(self) -> None:
        path = self.folder / "jpeg.tif"
        tifffile.imwrite(path, np.full((16, 16, 3), 200, np.uint8), compression="jpeg")
        self.refuses(path, 0, "this kind of TIFF cannot be read")

    def test_scientific_tiffs(self) -> None:
        signed = np.arange(99, dtype=np.int16).reshape(9, 11) * 300
        for name, values in {
            "grey floats": self.floats(1)[..., 0],
            "colour floats": self.floats(3),
            "signed": signed - 1,
            "signed, none negative": signed,
        }.items():
            with self.subTest(name):
                path = self.folder / "values.tif"
                tifffile.imwrite(
                    path, values, photometric="rgb" if values.ndim == 3 else None
                )
                self.agrees(path, read_tiff(path)[0], EXACT, True)


if __name__ == "__main__":
    unittest.main()
