"""Runs one Open3D operation on PLY point clouds and prints its wall time in seconds, excluding startup and imports."""

import sys
import time

import open3d

operation, *paths = sys.argv[1:]
clouds = [open3d.t.io.read_point_cloud(path) for path in paths[: {'read': 0, 'write': 1, 'nearest': 2}[operation]]]


def find_nearest_neighbors():
    search = open3d.core.nns.NearestNeighborSearch(clouds[0].point.positions)
    search.hybrid_index(0.05)
    search.hybrid_search(clouds[1].point.positions, 0.05, 1)


run_operation = {
    'read': lambda: open3d.t.io.read_point_cloud(paths[0]),
    'write': lambda: open3d.t.io.write_point_cloud(paths[1], clouds[0]),
    'nearest': find_nearest_neighbors,
}[operation]
start_s = time.perf_counter()
run_operation()
print(time.perf_counter() - start_s)
