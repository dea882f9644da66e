"""Writes a simulated sequence as an NYUv2 raw dump and labeled MAT file, without using semfuse's code.

usage: write_nyuv2_video.py NYUV2_DATA FRAMES OUT FOCAL

FRAMES contains N.rgb, N.depth (float32 meters) and N.labels (uint16 NYU40 ids) of a 640 x 480 pinhole camera with a focal
length of FOCAL pixels. Each is resampled for the Kinect's color and depth camera models. The MAT file has two images,
and the official split assigns images 1 and 2 to the test set.
"""

import sys
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat

from nyuv2_kinect import COLOR, DEPTH, R, T, compute_rays

data_directory, frames_directory, output_directory = map(Path, sys.argv[1:4])
FOCAL = float(sys.argv[4])


def sample_image(image, points):
    """Returns the nearest pixel to the projection of each point (pinhole camera frame), or 0 outside the image."""
    u, v = (np.round(FOCAL * points[..., axis] / points[..., 2] + center).astype(int) for axis, center in enumerate([319.5, 239.5]))
    values = image[v.clip(0, 479), u.clip(0, 639)]
    values[(u < 0) | (u > 639) | (v < 0) | (v > 479)] = 0
    return values


color_rays, depth_rays = compute_rays(COLOR), compute_rays(DEPTH) @ R.T
rectified_rays = compute_rays((COLOR[0], (0,) * 5))
scene_directory = output_directory / "room_0001"
scene_directory.mkdir(parents=True)
frame_count = len(list(frames_directory.glob("*.rgb")))
format_file_name = lambda kind, n: f"{kind}-{1294851097 + n / 30:.6f}-{900 + n}.{'pgm' if kind == 'd' else 'ppm'}"
read_image = lambda n, extension, dtype, *shape: np.fromfile(frames_directory / f"{n}.{extension}", dtype).reshape(480, 640, *shape)
for n in range(frame_count):
    (scene_directory / format_file_name("r", n)).write_bytes(b"P6 640 480 255\n" + sample_image(read_image(n, "rgb", "u1", 3), color_rays).tobytes())
    depth, z = np.nan_to_num(read_image(n, "depth", "f4")), np.full((480, 640), 2.0)
    for _ in range(3):
        sampled_depth_m = sample_image(depth, T + z[..., None] * depth_rays)
        z = np.where(sampled_depth_m > 0, (sampled_depth_m - T[2]) / depth_rays[..., 2], z)
    disparities = np.where(sampled_depth_m > 0, np.round(1092.5 - 351.3 / z), 2047).astype("<u2")
    (scene_directory / format_file_name("d", n)).write_bytes(b"P5 640 480 65535\n" + disparities.tobytes())

label894 = np.zeros(41, "u2")
label894[loadmat(data_directory / "classMapping40.mat")["mapClass"].ravel()] = np.arange(1, 895)
labeled_indices = [0, frame_count - 1]
sample_labeled_frames = lambda *args: np.stack([sample_image(read_image(n, *args), rectified_rays) for n in labeled_indices])
path = output_directory / "nyu_depth_v2_labeled.mat"
with h5py.File(path, "w", userblock_size=512) as mat:
    mat["images"] = sample_labeled_frames("rgb", "u1", 3).transpose(0, 3, 2, 1)
    mat["depths"] = sample_labeled_frames("depth", "f4").transpose(0, 2, 1)
    mat["labels"] = label894[sample_labeled_frames("labels", "u2")].transpose(0, 2, 1)
    for variable, kind in [("rawDepthFilenames", "d"), ("rawRgbFilenames", "r")]:
        cells = mat.create_dataset(variable, (1, len(labeled_indices)), h5py.ref_dtype)
        for index, n in enumerate(labeled_indices):
            text = [[ord(c)] for c in f"room_0001/{format_file_name(kind, n)}"]
            cells[0, index] = mat.create_dataset(f"#refs#/{kind}{index}", data=text, dtype="u2").ref
with path.open("r+b") as file:
    file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
