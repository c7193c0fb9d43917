#!/usr/bin/env python3
"""Draws rings.png, the tutorial's picture."""

import numpy as np
from PIL import Image

x, y = np.meshgrid(np.linspace(-1.5, 1.5, 192), np.linspace(-1, 1, 128))
rings = np.sin(45 * (x**2 + y**2)) * np.exp(-0.3 * (x**2 + y**2))
spokes = np.sign(np.sin(9 * np.arctan2(y, x + 0.6)))
channels = [0.5 + 0.45 * rings, 0.45 + 0.2 * rings + 0.2 * spokes, 0.55 - 0.25 * spokes + 0.1 * y]
Image.fromarray((255 * np.dstack(channels)).astype(np.uint8)).save("rings.png")
