"""A camera driver for bench/live.ts. Publishes prepared frames alternately forward and backward, and measures
the image-to-odometry latency.

Each line of standard input is a phase, {"hz", "seconds", "markers"}, and produces one line of JSON. If "markers" is
true, square markers at fixed world positions are added to the depth image one at a time.
"""

import array
import json
import struct
import sys
import threading
import time

import numpy
import rclpy
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, Image

with open(sys.argv[1]) as file:
    config = json.load(file)
width, height, fx, fy, cx, cy = (config['camera'][key] for key in ('width', 'height', 'fx', 'fy', 'cx', 'cy'))


def to_cdr(message):
    message.header.frame_id = 'camera_color_optical_frame'
    return bytearray(serialize_message(message))


def read_image(file, encoding, pixel_bytes):
    data = array.array('B', file.read(width * height * pixel_bytes))
    return to_cdr(Image(width=width, height=height, encoding=encoding, step=width * pixel_bytes, data=data))


def draw_markers(depth, centers_m):
    """Returns a copy of `depth` with the markers drawn, and for each marker whether its center projects into the image."""
    depth = bytearray(depth)
    pixels = numpy.frombuffer(depth, '<u2', width * height, len(depth) - 2 * width * height).reshape(height, width)
    visibility = []
    for x, y, z in centers_m:
        u, v, half_size_px = int(fx * x / z + cx), int(fy * y / z + cy), int(fx * config['markerSizeM'] / 2 / z)
        visibility.append(z > 0.2 and 0 <= u < width and 0 <= v < height)
        if visibility[-1]:
            pixels[max(v - half_size_px, 0) : v + half_size_px, max(u - half_size_px, 0) : u + half_size_px] = 1000 * z
    return depth, visibility


with open(config['pixels'], 'rb') as file:
    frames = [(read_image(file, 'rgb8', 3), read_image(file, '16UC1', 2), centers_m) for centers_m in config['markerCentersByFrameM']]
frames += frames[-2:0:-1]
info = to_cdr(CameraInfo(width=width, height=height, k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]))

rclpy.init()
node = rclpy.create_node('camera')
publishers = [node.create_publisher(*topic, 5) for topic in ((CameraInfo, 'camera_info'), (Image, 'rgb'), (Image, 'depth'))]
poses = []


def record_pose(raw):
    seconds, nanoseconds = struct.unpack_from('<iI', raw, 4)
    poses.append((seconds + nanoseconds / 1e9, time.time()))


node.create_subscription(Odometry, '/semfuse/odom', record_pose, 100, raw=True)
executor = SingleThreadedExecutor()
executor.add_node(node)
spin_thread = threading.Thread(target=executor.spin, daemon=True)
spin_thread.start()
while not all(publisher.get_subscription_count() for publisher in publishers):
    time.sleep(0.05)

frame_position = 0
for line in sys.stdin:
    phase = json.loads(line)
    frame_count, start_s, appeared_s = round(phase['hz'] * phase['seconds']), time.time(), {}
    for index in range(frame_count):
        time.sleep(max(0, start_s + index / phase['hz'] - time.time()))
        # Advance 30 source frames per second, so that the camera velocity does not depend on the publishing rate.
        frame_position += 30 / phase['hz']
        color, depth, centers_m = frames[int(frame_position) % len(frames)]
        if phase['markers']:
            depth, visibility = draw_markers(depth, centers_m[: 1 + index * (len(centers_m) + 1) // frame_count])
            appeared_s = {**{marker: time.time() for marker, is_visible in enumerate(visibility) if is_visible}, **appeared_s}
        stamp = struct.pack('<iI', *divmod(time.time_ns(), 10**9))
        for publisher, message in zip(publishers, (info, color, depth)):
            message[4:12] = stamp
            publisher.publish(bytes(message))
    time.sleep(0.5)
    latencies_ms = [1000 * (received_s - stamp_s) for stamp_s, received_s in poses if stamp_s >= start_s]
    print(json.dumps({'sent': frame_count, 'latenciesMs': latencies_ms, 'appearedS': appeared_s}), flush=True)
executor.shutdown()
spin_thread.join()
node.destroy_node()
