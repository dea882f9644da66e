"""Map a recording and score it against its ground truth: ros2 launch semfuse score.launch.py source:=PATH"""

import runpy
from pathlib import Path
from types import SimpleNamespace

graph = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name('semfuse_graph.py'))))


def generate_launch_description():
    return graph.create_launch_description(
        graph.PLAYER_ARGUMENTS, lambda values: [*graph.create_replay_nodes(values), graph.create_node('scorer', values)]
    )
