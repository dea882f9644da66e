"""The Kinect calibration of the NYUv2 toolbox. R and T (meters) transform depth camera points to the color camera frame."""

import numpy as np

COLOR = (518.857901, 519.469611, 325.582449, 253.736166), (0.207966153, -0.586138252, 0.000722314, 0.001047963, 0.498569867)
DEPTH = (582.624482, 582.691033, 313.044759, 238.443896), (-0.099897237, 0.390653246, 0.001929059, -0.001942202, -0.510317251)
R = np.array([[0.999977989, -0.005035992, -0.004319662], [0.005051842, 0.999980519, 0.003666237], [0.004301115, -0.003687978, 0.999983949]])
T = np.array([-0.025031875, 0.000293423, -0.000662387])


def compute_rays(camera):
    """Returns the ray (x, y, 1) of each pixel of a distorted 640 x 480 image, by fixed-point iteration."""
    (fx, fy, cx, cy), (k1, k2, p1, p2, k3) = camera
    u, v = np.meshgrid((np.arange(640) - cx) / fx, (np.arange(480) - cy) / fy)
    x, y = u, v
    for _ in range(8):
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        x, y = (u - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)) / radial, (v - p1 * (r2 + 2 * y * y) - 2 * p2 * x * y) / radial
    return np.dstack([x, y, np.ones_like(x)])
