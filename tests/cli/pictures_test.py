"""Fits and redraws pictures. HINGEFIT names the program."""

import json
import os
import subprocess
import unittest
from pathlib import Path

import numpy as np
from PIL import Image
from presenting_test import enter_scratch_folder, hingefit


def pattern(width, height):
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return np.dstack([0.5 + 0.5 * np.sin(30 * x * y), x, 0.5 + 0.4 * np.cos(9 * x + 14 * y)])


def as_image(values):
    return Image.fromarray(np.uint8(np.round(255 * values)))


def psnr(path, expected):
    return -10 * np.log10(np.mean((np.asarray(Image.open(path)) / 255 - expected) ** 2))


class Pictures(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        enter_scratch_folder(cls)
        cls.picture = as_image(pattern(96, 64))
        cls.picture.save("picture.png")
        hingefit("train", "picture.png", "--output", "model")

    def score(self, path, model="model"):
        return json.loads(hingefit("evaluate", model, path, "--json"))["psnr"]

    def test_redraws_at_any_size(self):
        self.assertGreater(self.score("picture.png"), 45)
        as_image(pattern(48, 40)).save("small.png")
        for arguments, size in (
            ([], (96, 64)),
            (["small.png"], (48, 40)),
            (["--size", "200x150"], (200, 150)),
        ):
            hingefit("predict", "model", *arguments, "--output", "drawn.PNG")
            self.assertGreater(psnr("drawn.PNG", pattern(*size)), 36, size)

    def test_gives_the_same_bytes_again(self):
        hingefit("train", "picture.png", "--output", "again")
        self.assertEqual(Path("again").read_bytes(), Path("model").read_bytes())

    def test_reads_pictures_as_a_viewer_shows_them(self):
        self.picture.convert("RGBA").save("opaque.png")
        self.assertEqual(self.score("opaque.png"), self.score("picture.png"))
        self.picture.quantize(256).save("palette.png")
        Image.open("palette.png").convert("RGB").save("expanded.png")
        self.assertEqual(self.score("palette.png"), self.score("expanded.png"))
        turn = Image.Transpose
        stored = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE, turn.ROTATE_90]
        for orientation, method in enumerate([*stored, turn.TRANSVERSE, turn.ROTATE_270], 2):
            exif = Image.Exif()
            exif[0x0112] = orientation
            self.picture.transpose(method).save(
                "turned.jpg", exif=exif, quality=98, subsampling=0, progressive=True
            )
            self.assertGreater(self.score("turned.jpg"), 36, orientation)

    def test_keeps_channels_and_depth(self):
        values = pattern(24, 16)
        Image.fromarray(np.uint16(255 * values[..., 1]) + 30_000).save("deep.png")
        hingefit("train", "deep.png", "--output", "deep")
        self.assertGreater(self.score("deep.png", "deep"), 70)
        for mode, picture in ("L", as_image(values[..., 0]).convert("1")), ("LA", as_image(values[..., :2])):
            picture.save("other.png")
            hingefit("train", "other.png", "--output", "other")
            hingefit("predict", "other", "--output", "drawn.png")
            self.assertEqual(Image.open("drawn.png").mode, mode)

    def test_refuses_with_the_cause(self):
        self.picture.save("whole.jpg")
        self.picture.convert("CMYK").save("print.jpg")
        for whole in "picture.png", "whole.jpg":
            Path("cut" + whole[-4:]).write_bytes(Path(whole).read_bytes()[:900])
        for arguments, message in (
            ("train cut.png --output m", "cut short"),
            ("train cut.jpg --output m", "cannot be read as a picture"),
            ("train print.jpg --output m", "CMYK"),
            (
                "train picture.png --output m --encoding hash-grid:finest=99999,table-bits=26,features=64",
                "too large",
            ),
            ("predict model --output drawn.jpg", "written as a PNG"),
            ("predict model --output drawn.png --size 0x5", "the size is 0 x 5"),
        ):
            done = subprocess.run(
                [os.environ["HINGEFIT"], *arguments.split()], capture_output=True, text=True
            )
            self.assertGreater(done.returncode, 0)
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
