"""Bags written and read by PyPI's rosbags and mcap: `write SCAN OUT`, `count BAG...` or `read BAG`."""
import hashlib
import io
import json
import shutil
import sqlite3
import struct
import sys
from pathlib import Path

import numpy as np
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ROS2 = get_typestore(Stores.ROS2_HUMBLE)
ROS1 = get_typestore(Stores.ROS1_NOETIC)
ROS1.register(get_types_from_msg('geometry_msgs/TransformStamped[] transforms', 'tf2_msgs/msg/TFMessage'))
START_NS = 1_700_000_000 * 10**9
OPTICAL = 'camera_color_optical_frame'


def encode_png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, 'png', compress_level=1)
    return file.getvalue()


def encode_rvl(depth):
    nibbles = []

    def append_varint(value):
        while value > 7:
            nibbles.append(8 | value & 7)
            value >>= 3
        nibbles.append(value)

    values, index, previous = depth.ravel().tolist(), 0, 0
    while index < len(values):
        start = index
        while index < len(values) and not values[index]:
            index += 1
        append_varint(index - start)
        start = index
        while index < len(values) and values[index]:
            index += 1
        append_varint(index - start)
        for value in values[start:index]:
            append_varint(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    groups = np.array(nibbles + [0] * (-len(nibbles) % 8), '<u4').reshape(-1, 8)
    words = (groups << np.arange(28, -1, -4, dtype='<u4')).sum(1, dtype='<u4')
    return struct.pack('<II', *depth.shape[::-1]) + words.tobytes()


class MessageFactory:
    """Messages of a robot that moves along x index 1 m/s, with a forward-facing camera index a height of 0.5 m."""

    def __init__(self, store):
        self.store = store

    def create_message(self, type_name, *args):
        return self.store.types[type_name.replace('/', '/msg/')](*args)

    def create_header(self, time_ns, frame):
        stamp = self.create_message('builtin_interfaces/Time', *divmod(START_NS + time_ns, 10**9))
        return self.create_message('std_msgs/Header', *([7] if self.store is ROS1 else []), stamp, frame)

    def create_image(self, time_ns, encoding, pixels, padding=0, frame=OPTICAL):
        rows = np.pad(np.ascontiguousarray(pixels).view('u1').reshape(len(pixels), -1), ((0, 0), (0, padding)))
        big_endian = int(pixels.dtype.byteorder == '>')
        size = pixels.shape[:2]
        return self.create_message('sensor_msgs/Image', self.create_header(time_ns, frame), *size, encoding, big_endian, rows.shape[1], rows.ravel())

    def create_compressed_image(self, time_ns, image_format, data):
        return self.create_message('sensor_msgs/CompressedImage', self.create_header(time_ns, OPTICAL), image_format, np.frombuffer(data, 'u1'))

    def create_camera_info(self, focal=145.0, frame=OPTICAL, k1=0.0):
        k = np.array([[focal, 0, 79.5], [0, focal, 59.5], [0, 0, 1]])
        matrices = np.array([k1, 0, 0, 0, 0]), k.ravel(), np.eye(3).ravel(), np.pad(k, ((0, 0), (0, 1))).ravel()
        roi = self.create_message('sensor_msgs/RegionOfInterest', 0, 0, 0, 0, False)
        return self.create_message('sensor_msgs/CameraInfo', self.create_header(0, frame), 120, 160, 'plumb_bob', *matrices, 0, 0, roi)

    def create_tf(self, time_ns, parent, child, xyz, xyzw=(0, 0, 0, 1)):
        parts = self.create_message('geometry_msgs/Vector3', *xyz), self.create_message('geometry_msgs/Quaternion', *xyzw)
        transform = self.create_message('geometry_msgs/Transform', *parts)
        stamped = self.create_message('geometry_msgs/TransformStamped', self.create_header(time_ns, parent), child, transform)
        return self.create_message('tf2_msgs/TFMessage', [stamped])

    def create_odometry(self, time_ns):
        parts = self.create_message('geometry_msgs/Point', time_ns / 1e9, 0, 0), self.create_message('geometry_msgs/Quaternion', 0, 0, 0, 1)
        pose = self.create_message('geometry_msgs/PoseWithCovariance', self.create_message('geometry_msgs/Pose', *parts), np.zeros(36))
        zero_vector = self.create_message('geometry_msgs/Vector3', 0, 0, 0)
        twist = self.create_message('geometry_msgs/TwistWithCovariance', self.create_message('geometry_msgs/Twist', zero_vector, zero_vector), np.zeros(36))
        return self.create_message('nav_msgs/Odometry', self.create_header(time_ns, 'odom'), 'base_link', pose, twist)

    def generate_recording(self, frames, color, depth, motion='tf', camera='/camera'):
        yield '/tf_static', self.create_tf(0, 'base_link', OPTICAL, (0, 0, 0.5), (-0.5, 0.5, -0.5, 0.5))
        yield f'{camera}/color/camera_info', self.create_camera_info()
        for index, (rgb, depth_mm) in enumerate(frames):
            time_ns = index * 10**8
            for pose_time_ns in (time_ns - 3 * 10**7, time_ns + 2 * 10**7):
                if motion == 'tf':
                    yield '/tf', self.create_tf(pose_time_ns, 'map', 'odom', (0, 2, 0))
                    yield '/tf', self.create_tf(pose_time_ns, 'odom', 'base_link', (pose_time_ns / 1e9, 0, 0))
                else:
                    yield '/wheel/odom', self.create_odometry(pose_time_ns)
            if color == 'png':
                yield f'{camera}/color/image_raw/compressed', self.create_compressed_image(time_ns, 'rgb8; png compressed bgr8', encode_png(rgb))
            else:
                yield f'{camera}/color/image_raw', self.create_image(time_ns + 4 * 10**6, 'bgr8', rgb[..., ::-1], padding=5)
            topic = f'{camera}/aligned_depth_to_color/image_raw'
            depth_m = np.where(depth_mm > 0, depth_mm / 1000, np.nan).astype('f4')
            if depth == 'png':
                yield f'{topic}/compressedDepth', self.create_compressed_image(time_ns, '16UC1; compressedDepth', b'\xa5' * 12 + encode_png(depth_mm))
            elif depth == 'rvl':
                yield f'{topic}/compressedDepth', self.create_compressed_image(time_ns, '16UC1; compressedDepth rvl', bytes(12) + encode_rvl(depth_mm))
            elif depth == 'quantised':
                a, b = 10100, 1 - 10100 / 10
                data = struct.pack('<iff', 0, a, b) + encode_png(np.nan_to_num(a / depth_m + b).round().astype('u2'))
                yield f'{topic}/compressedDepth', self.create_compressed_image(time_ns, '32FC1; compressedDepth png', data)
            elif depth == 'float':
                yield topic, self.create_image(time_ns, '32FC1', depth_m, padding=3)
            else:
                yield topic, self.create_image(time_ns, '16UC1', depth_mm.astype('>u2'), padding=2)

    def generate_unregistered_frame(self):
        """A red sphere in front of a wall. Both cameras have radial distortion; the depth camera is offset by 10 cm in x."""
        def render_depth(focal, k1, x):
            distorted = (np.stack(np.meshgrid(np.arange(160), np.arange(120)), -1) - (79.5, 59.5)) / focal
            xy = distorted
            for _ in range(30):
                xy = distorted / (1 + k1 * (xy**2).sum(-1, keepdims=True))
            ray, center = np.dstack([xy, np.ones((120, 160))]), np.array([0.35 - x, 0.2, 1])
            a, b = (ray**2).sum(-1), ray @ center
            discriminant = b**2 - a * (center @ center - 0.12**2)
            return np.where(discriminant > 0, (b - np.sqrt(np.abs(discriminant))) / a, 2)

        rgb = np.where(render_depth(145, 0.3, 0)[..., None] < 2, (255, 0, 0), 0).astype('u1')
        yield '/tf_static', self.create_tf(0, OPTICAL, 'depth_optical', (0.1, 0, 0))
        yield '/rgb/camera_info', self.create_camera_info(k1=0.3)
        yield '/depth/camera_info', self.create_camera_info(110.0, 'depth_optical', -0.08)
        yield '/rgb/image_raw', self.create_image(0, 'rgb8', rgb)
        yield '/depth/image_raw', self.create_image(0, '32FC1', render_depth(110, -0.08, 0.1).astype('f4'), frame='depth_optical')


def write_rosbags(writer, store, messages):
    serialize = store.serialize_ros1 if store is ROS1 else store.serialize_cdr
    connections = {}
    with writer:
        for index, (topic, message) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], START_NS + index, serialize(message, message.__msgtype__))


def write_mcap(path, messages, **options):
    with open(path, 'wb') as file:
        writer, channels = McapWriter(file, chunk_size=50_000, **options), {}
        writer.start('ros2')
        for index, (topic, message) in enumerate(messages):
            name = message.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(name, 'ros2msg', ROS2.generate_msgdef(name, ros_version=2)[0].encode())
                channels[topic] = writer.register_channel(topic, 'cdr', schema)
            writer.add_message(channels[topic], index, bytes(ROS2.serialize_cdr(message, name)), index)
        writer.finish()


def write_bags(scan, output_directory):
    """Writes the first four frames of `scan`, subsampled by 4 per axis, in entry storage and compression format."""
    numbers = sorted(int(path.stem) for path in (scan / 'depth').iterdir())[:4]
    load_image = lambda path, kind: np.array(Image.open(scan / path))[::4, ::4].astype(kind)
    frames = [(load_image(f'color/{n}.jpg', 'u1'), load_image(f'depth/{n}.png', 'u2')) for n in numbers]
    (output_directory / 'color.bin').write_bytes(b''.join(rgb.tobytes() for rgb, _ in frames))
    (output_directory / 'depth.bin').write_bytes(b''.join(depth.tobytes() for _, depth in frames))
    ros2_factory, ros1_factory = MessageFactory(ROS2), MessageFactory(ROS1)

    def write_ros2_bag(name, messages, storage='SQLITE3', mode=None):
        writer = rosbag2.Writer(output_directory / name, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if mode:
            writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
        write_rosbags(writer, ROS2, messages)

    def write_ros1_bag(name, messages, compression=None):
        writer = rosbag1.Writer(output_directory / name)
        writer.chunk_threshold = 50_000
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        write_rosbags(writer, ROS1, messages)

    write_ros2_bag('sqlite3', ros2_factory.generate_recording(frames, 'raw', 'raw'))
    write_ros2_bag('sqlite3-by-message', ros2_factory.generate_recording(frames, 'png', 'quantised', 'odometry'), mode='MESSAGE')
    write_ros2_bag('sqlite3-by-file', ros2_factory.generate_recording(frames, 'raw', 'rvl'), mode='FILE')
    write_ros2_bag('mcap', ros2_factory.generate_recording(frames, 'png', 'png'), 'MCAP')
    write_ros2_bag('mcap-by-file', ros2_factory.generate_recording(frames, 'raw', 'float'), 'MCAP', 'FILE')
    write_mcap(output_directory / 'lz4.mcap', ros2_factory.generate_recording(frames, 'raw', 'float'), compression=CompressionType.LZ4)
    write_mcap(output_directory / 'zstd.mcap', ros2_factory.generate_recording(frames, 'raw', 'raw'))
    write_mcap(output_directory / 'plain.mcap', ros2_factory.generate_recording(frames, 'raw', 'raw'), compression=CompressionType.NONE)
    write_mcap(output_directory / 'unchunked.mcap', ros2_factory.generate_recording(frames, 'png', 'rvl'), use_chunking=False)
    write_ros1_bag('plain.bag', ros1_factory.generate_recording(frames, 'raw', 'raw'))
    write_ros1_bag('lz4.bag', ros1_factory.generate_recording(frames, 'png', 'png', 'odometry'), 'LZ4')
    write_ros1_bag('bz2.bag', ros1_factory.generate_recording(frames, 'raw', 'float'), 'BZ2')
    write_mcap(output_directory / 'unregistered.mcap', ros2_factory.generate_unregistered_frame())
    write_mcap(output_directory / 'unjoined.mcap', list(ros2_factory.generate_unregistered_frame())[1:])
    for stream in ('rgb', 'depth'):
        write_mcap(output_directory / f'no-{stream}-info.mcap', [entry for entry in ros2_factory.generate_unregistered_frame() if entry[0] != f'/{stream}/camera_info'])
    front, back = ros2_factory.generate_recording(frames, 'raw', 'raw', camera='/front'), ros2_factory.generate_recording(frames[:2], 'png', 'png', camera='/back')
    write_mcap(output_directory / 'two-cameras.mcap', [*front, *back])

    messages = list(ros2_factory.generate_recording(frames, 'raw', 'raw'))
    (output_directory / 'split').mkdir()
    for index in range(12):
        write_mcap(output_directory / f'split/split_{index}.mcap', messages[3 * index:3 * index + 3])

    # The state after a recorder is killed: no metadata.yaml, and messages only in the SQLite write-ahead log.
    (output_directory / 'crashed').mkdir()
    database = sqlite3.connect(shutil.copy(output_directory / 'sqlite3/sqlite3.db3', output_directory / 'live.db3'), isolation_level=None)
    rows = database.execute('SELECT * FROM messages').fetchall()
    database.executescript('DELETE FROM messages; VACUUM; PRAGMA journal_mode = WAL')
    database.executemany('INSERT INTO messages VALUES (?, ?, ?, ?)', rows)
    for suffix in ('', '-wal'):
        shutil.copy(output_directory / f'live.db3{suffix}', output_directory / f'crashed/crashed_0.db3{suffix}')


def count_messages(path):
    counts = {}
    files = [path] if path.is_file() else sorted(path.glob('*.mcap'))
    if files and files[0].suffix == '.mcap':
        topics = [channel.topic for file in files for _, channel, _ in make_reader(open(file, 'rb')).iter_messages()]
    elif any(path.glob('*.db3')):
        query = 'SELECT name FROM messages JOIN topics ON topics.id = topic_id'
        databases = [sqlite3.connect(f'{file.as_uri()}?immutable=1', uri=True) for file in path.resolve().glob('*.db3')]
        topics = [name for database in databases for name, in database.execute(query)]
    elif path.is_file():
        with rosbag1.Reader(path) as reader:
            topics = [connection.topic for connection, _, _ in reader.messages()]
    else:
        with rosbag2.Reader(path) as reader:
            topics = [connection.topic for connection, _, _ in reader.messages()]
    for topic in topics:
        counts[topic] = counts.get(topic, 0) + 1
    return counts


def read_bag(path):
    """Decodes every message with the bag's embedded definitions, and standard types also with those of Humble and Jazzy."""
    topics, stores = {}, [ROS2, get_typestore(Stores.ROS2_JAZZY)]
    with AnyReader([path]) as reader:
        for connection, time_ns, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            for store in stores:
                if not connection.msgtype.startswith('semfuse'):
                    store.deserialize_cdr(data, connection.msgtype)
            entry = {'timeS': time_ns / 1e9, 'encoding': getattr(message, 'encoding', None)}
            if isinstance(getattr(message, 'data', None), np.ndarray):
                entry['sha1'] = hashlib.sha1(message.data).hexdigest()
            durability = connection.ext.offered_qos_profiles[0].durability.name
            topic = topics.setdefault(connection.topic, {'declaredCount': connection.msgcount, 'durability': durability, 'messages': []})
            topic['messages'].append(entry)
    with open(next(path.glob('*.mcap')), 'rb') as file:
        indexed_count = sum(1 for _ in make_reader(file, validate_crcs=True).iter_messages(log_time_order=True))
    return {'topics': topics, 'indexedCount': indexed_count}


command, *paths = sys.argv[1], *map(Path, sys.argv[2:])
if command == 'write':
    write_bags(*paths)
else:
    print(json.dumps([count_messages(path) for path in paths] if command == 'count' else read_bag(*paths)))
