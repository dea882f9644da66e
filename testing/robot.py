# A mock camera driver and rclpy utilities for testing/robot.ts. Runs after RCLPY_PRELUDE of testing/ros.ts.
import array, base64, struct
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

odoms = collect_messages(Odometry, '/semfuse/odom', 100)
tfs = collect_messages(TFMessage, '/tf', 100)
diagnostics = collect_messages(DiagnosticArray, '/diagnostics')


def set_header(message, frame, time_s):
    message.header.frame_id = frame
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(time_s * 1e6) * 1000, 10**9)
    return message


def get_stamp_s(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def create_transform(parent, child, pose, time_s=0):
    message = set_header(TransformStamped(child_frame_id=child), parent, time_s)
    translation, rotation = message.transform.translation, message.transform.rotation
    translation.x, translation.y, translation.z = map(float, pose['translation'])
    rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose['rotation'])
    return message


def serialize_pose(translation, rotation):
    return {'translation': [translation.x, translation.y, translation.z], 'rotation': [rotation.x, rotation.y, rotation.z, rotation.w]}


def get_poses():
    return [
        {'stampS': get_stamp_s(m), 'frames': [m.header.frame_id, m.child_frame_id], 'variance': m.pose.covariance[0],
         'pose': serialize_pose(m.pose.pose.position, m.pose.pose.orientation)}
        for m in odoms
    ]


def get_tf_edges():
    return sorted({t.header.frame_id + '>' + t.child_frame_id for message in tfs for t in message.transforms})


def wait_for_poses(count):
    expected_count = len(odoms) + count
    wait_until('poses', lambda: len(odoms) >= expected_count)


def wait_for_diagnostic(substring=''):
    """Returns the next diagnostic status whose message contains `substring`."""
    diagnostics.clear()
    wait_until('the diagnostic ' + substring, lambda: diagnostics and substring in diagnostics[-1].status[0].message)
    status = diagnostics[-1].status[0]
    return {'level': ord(status.level), 'message': status.message, **{v.key: v.value for v in status.values}}


def call_service(interface_type, name, /, **fields):
    client = node.create_client(interface_type, name)
    wait_until(name, client.service_is_ready)
    future = client.call_async(interface_type.Request(**fields))
    wait_until('a response from ' + name, future.done)
    node.destroy_client(client)
    return future.result()


def call_semfuse_service(name, interface_type=Trigger, /, **fields):
    response = call_service(interface_type, '/semfuse/' + name, **fields)
    return [response.success, response.message]


def set_parameter(node_name, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    result = call_service(SetParameters, node_name + '/set_parameters', parameters=parameters).results[0]
    return [result.successful, result.reason]


class Driver:
    """Publishes a scene's views alternately forward and backward at 10 Hz, with stamps of 100 + tick / 10 s."""

    def __init__(self, name, tick=0):
        with open(f'{SCENES}/{name}.json') as file:
            self.scene = json.load(file)
        self.tick, self.on_tick, self.publishes_info = tick, lambda time_s, view: None, True
        self.streams, self.publishers = self.scene['streams'], {}
        self.qos = SENSOR_DATA if self.scene.get('bestEffort') else 10
        self.static_tf_publisher = node.create_publisher(TFMessage, '/tf_static', LATCHED)
        self.static_tf_publisher.publish(TFMessage(transforms=[create_transform(*edge) for edge in self.scene['static']]))
        for stream in self.streams:
            self.get_publisher(CompressedImage if 'format' in stream else Image, stream['topic'])
        self.timer = node.create_timer(0.1, self.publish_frame)

    def get_publisher(self, interface_type, topic):
        if topic not in self.publishers:
            self.publishers[topic] = node.create_publisher(interface_type, topic, self.qos)
        return self.publishers[topic]

    def publish_frame(self):
        last_view = len(self.streams[0]['views']) - 1
        view = last_view - abs(self.tick % (2 * last_view) - last_view)
        time_s = 100 + self.tick / 10
        self.tick += 1
        infos = {}
        for stream in self.streams:
            data = array.array('B', base64.b64decode(stream['views'][view]))
            intrinsics, frame_and_stamp = stream['camera'], (stream['frame'], time_s + stream.get('lateS', 0))
            size = {'width': intrinsics['width'], 'height': intrinsics['height']}
            if 'format' in stream:
                image = CompressedImage(format=stream['format'], data=data)
            else:
                image = Image(**size, encoding=stream['encoding'], step=len(data) // intrinsics['height'], data=data)
            k = [float(value) for value in (intrinsics['fx'], 0, intrinsics['cx'], 0, intrinsics['fy'], intrinsics['cy'], 0, 0, 1)]
            model = stream.get('model', 'plumb_bob')
            info = CameraInfo(**size, k=k, p=[*k[:3], 0.0, *k[3:6], 0.0, *k[6:], 0.0], distortion_model=model)
            info.d = [0.0] * (5 if model == 'plumb_bob' else 8)
            infos[stream['info']] = set_header(info, *frame_and_stamp)
            self.publishers[stream['topic']].publish(set_header(image, *frame_and_stamp))
        for topic, info in infos.items() if self.publishes_info else ():
            self.get_publisher(CameraInfo, topic).publish(info)
        self.on_tick(time_s, view)

    def stop(self):
        node.destroy_timer(self.timer)
        for publisher in self.publishers.values():
            node.destroy_publisher(publisher)
