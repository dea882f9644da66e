"""Map the topics of a running camera driver: ros2 launch semfuse live.launch.py camera:=realsense"""

import runpy
from pathlib import Path
from types import SimpleNamespace

graph = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name('semfuse_graph.py'))))

CAMERA_ARGUMENTS = {
    'camera': "realsense, orbbec, zed, oak, kinect, gazebo, or a substring of the topic names; by default the only camera",
}


def generate_launch_description():
    return graph.create_launch_description(
        CAMERA_ARGUMENTS, lambda values: [graph.create_mapper_node(values, CAMERA_ARGUMENTS)]
    )
