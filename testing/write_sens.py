"""Writes a ScanNet .sens file from an exported scan, without using semfuse's code. Frames repeat to reach --frames."""

import argparse
import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

parser = argparse.ArgumentParser()
parser.add_argument("scan", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--frames", type=int, default=3)
parser.add_argument("--stamps", type=int, nargs="*", help="microseconds; zeros by default")
parser.add_argument("--lost", type=int, nargs="*", default=[], help="frames whose pose is -inf")
parser.add_argument("--raw", action="store_true", help="no compression")
parser.add_argument("--baseline", type=float, default=0, help="the depth camera's x in the color camera's frame")
args = parser.parse_args()


def pack_matrix(values):
    return struct.pack("<16f", *np.ravel(values))


def load_frame(number):
    jpeg = (args.scan / f"color/{number}.jpg").read_bytes()
    color = Image.open(io.BytesIO(jpeg))
    depth = Image.open(args.scan / f"depth/{number}.png")
    units = np.array(depth).astype("<u2").tobytes()
    images = (color.tobytes(), units) if args.raw else (jpeg, zlib.compress(units))
    return np.loadtxt(args.scan / f"pose/{number}.txt"), *images, (*color.size, *depth.size)


frame_numbers = sorted(int(path.stem) for path in (args.scan / "depth").glob("*.png"))
frames = [load_frame(number) for number in frame_numbers[: args.frames]]
color_from_depth = np.eye(4)
color_from_depth[0, 3] = args.baseline
with args.out.open("wb") as output_file:
    name = b"StructureSensor (calibrated)"
    output_file.write(struct.pack("<IQ", 4, len(name)) + name)
    for sensor, extrinsic in [("color", np.eye(4)), ("depth", color_from_depth)]:
        output_file.write(pack_matrix(np.loadtxt(args.scan / f"intrinsic/intrinsic_{sensor}.txt")) + pack_matrix(extrinsic))
    output_file.write(struct.pack("<2i4IfQ", *((0, 0) if args.raw else (2, 1)), *frames[0][3], 1000, args.frames))
    for index in range(args.frames):
        pose, color, depth, _ = frames[index % len(frames)]
        stamp = args.stamps[index] if args.stamps else 0
        output_file.write(pack_matrix(np.full(16, -np.inf) if index in args.lost else pose))
        output_file.write(struct.pack("<4Q", stamp, stamp, len(color), len(depth)) + color + depth)
    output_file.write(struct.pack("<Q", 2) + struct.pack("<15dQ", *range(16)) * 2)
