"""Writes an NYUv2 labeled MAT file and a raw dump from real images, without using semfuse's code.

usage: write_nyuv2.py NYUV2_DATA OUT

OUT/nyu_depth_v2_labeled.mat contains the first three test images. OUT/office_0001 is a static video of the first, whose
depth shows a known scene: in the color camera's frame, the plane z = 2 + 0.3 x and a board at z = 0.8 (meters).
"""

import sys
from pathlib import Path

import h5py
import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.ndimage import map_coordinates

from nyuv2_kinect import COLOR, DEPTH, R, T, compute_rays

data_directory, output_directory = map(Path, sys.argv[1:])


def read_test_images(directory, extension):
    return np.stack([np.array(Image.open(data_directory / f"test/{directory}/{n}.{extension}")) for n in ["0001", "0017", "0031"]])


rgb = read_test_images("rgb", "jpg")
x, y, _ = np.moveaxis(compute_rays(COLOR), 2, 0)
fx, fy, cx, cy = COLOR[0]
raw_rgb = np.dstack([map_coordinates(rgb[0, ..., c], [fy * y + cy, fx * x + cx], order=1, mode="nearest") for c in range(3)])

directions = compute_rays(DEPTH) @ R.T
wall = np.array([-0.3, 0, 1])
wall_depth_m, board_depth_m = (2 - T @ wall) / (directions @ wall), (0.8 - T[2]) / directions[..., 2]
is_on_board = (np.abs(T + board_depth_m[..., None] * directions)[..., :2] < 0.1).all(axis=2)
disparities = np.round(1092.5 - 351.3 / np.where(is_on_board, board_depth_m, wall_depth_m)).astype("<u2")
disparities[100:120, 100:120] = 2047

scene_directory = output_directory / "office_0001"
scene_directory.mkdir()
format_file_name = lambda kind, ms, extension: f"{kind}-{1294851097 + ms / 1000:.6f}-{900 + ms}.{extension}"
for ms in [0, 33, 66, 100, 500]:
    (scene_directory / format_file_name("d", ms, "pgm")).write_bytes(b"P5 640 480 65535\n" + disparities.tobytes())
for ms in [10, 45, 60, 75, 110]:
    # The color image at 60 ms is nearest to the labeled depth image (66 ms), but the labels belong to the one at 75 ms.
    (scene_directory / format_file_name("r", ms, "ppm")).write_bytes(b"P6 640 480 255\n" + (raw_rgb // (4 if ms == 60 else 1)).tobytes())
(scene_directory / format_file_name("a", 5, "dump")).write_bytes(bytes(12))

# For each NYU40 class, the highest of the 894 raw class ids that maps to it.
map_class = loadmat(data_directory / "classMapping40.mat")["mapClass"].ravel()
label894 = np.zeros(41, "u2")
label894[map_class] = np.arange(1, 895)

path = output_directory / "nyu_depth_v2_labeled.mat"
with h5py.File(path, "w", userblock_size=512) as mat:
    mat.create_dataset("images", data=rgb.transpose(0, 3, 2, 1), compression="gzip", compression_opts=1)
    mat["depths"] = (read_test_images("depth", "png") / 1000).astype("f4").transpose(0, 2, 1)
    mat.create_dataset("labels", data=label894[read_test_images("label40", "png")].transpose(0, 2, 1), compression="gzip")
    for variable, kind, ms, extension in [("rawDepthFilenames", "d", 66, "pgm"), ("rawRgbFilenames", "r", 75, "ppm")]:
        cells = mat.create_dataset(variable, (1, 3), h5py.ref_dtype)
        file_names = [f"office_0001/{format_file_name(kind, ms, extension)}", *(f"kitchen_0002/{format_file_name(kind, 9000 + n, extension)}" for n in (1, 2))]
        for index, file_name in enumerate(file_names):
            cells[0, index] = mat.create_dataset(f"#refs#/{kind}{index}", data=[[ord(c)] for c in file_name], dtype="u2").ref
with path.open("r+b") as file:
    file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
