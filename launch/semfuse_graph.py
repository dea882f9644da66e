"""Code shared by the launch files. Each non-empty argument becomes the flag of the same name, so the nodes define the defaults."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

# The default sigterm_timeout of 5 s is too short for the mapper to save a large map.
SAVE_TIMEOUT_S = '120'

MAPPER_ARGUMENTS = {
    'out': 'the run directory; by default a new directory under runs/',
    'load': 'a saved map or run directory to continue mapping from',
    'poses': 'track, prior or given',
    'model': 'the segmenter: a name, a model directory, remote or none',
    'classes': "nyu40, nyu13, scannet20, ade20k or a classes.json; by default the model's label set",
    'every': 'label every Nth frame',
    'device': 'auto, gpu or cpu',
    'costs': "occupancy grid costs by class, such as 'floor mat=40,curtain=70'",
}
PLAYER_ARGUMENTS = {
    'source': 'a dataset or a bag; by default a generated room',
    'rate': 'playback speed, or max to drop no frame',
    'frames': 'stop after this many frames',
    'stride': 'play every Nth frame',
}
LABELER_ARGUMENTS = {
    'then': 'refine, minkunet or 3dmv: also label the map offline, when a recording ends or on /semfuse/label',
    'weights': "the weights of the offline method",
}
SERVER_ARGUMENTS = {
    'host': 'the bind address of the Foxglove server; by default loopback',
    'port': "the Foxglove server's port",
    'bandwidth': 'the bandwidth limit per Foxglove client, in MB/s',
}
BOOLEAN_ARGUMENTS = {
    'foxglove': ('true', 'start the Foxglove server'),
    'control': ('false', 'allow non-loopback clients to call services and set parameters'),
    'rviz': ('false', 'open RViz'),
}


def create_launch_description(arguments, create_nodes):
    """`create_nodes` receives all argument values as strings and returns the nodes specific to the launch file."""
    descriptions = {
        **arguments,
        **MAPPER_ARGUMENTS,
        **LABELER_ARGUMENTS,
        **SERVER_ARGUMENTS,
        'params_file': 'a ROS parameter file for all other settings',
    }

    def create_actions(context):
        values = {name: context.launch_configurations[name] for name in [*descriptions, *BOOLEAN_ARGUMENTS]}
        return [*create_nodes(values), *create_labeler_nodes(values), *create_viewer_nodes(values)]

    return LaunchDescription(
        [
            *(DeclareLaunchArgument(name, default_value='', description=text) for name, text in descriptions.items()),
            *(
                DeclareLaunchArgument(name, default_value=default, description=text, choices=['true', 'false', 'True', 'False'])
                for name, (default, text) in BOOLEAN_ARGUMENTS.items()
            ),
            OpaqueFunction(function=create_actions),
        ]
    )


def create_node(executable, values, names=(), flags=(), **options):
    argument_flags = [f"--{name.replace('_', '-')}={values[name]}" for name in names if values[name]]
    return Node(
        package='semfuse',
        executable=executable,
        arguments=[*argument_flags, *flags],
        parameters=[values['params_file']] if values['params_file'] else None,
        output='screen',
        **options,
    )


def create_mapper_node(values, names=(), flags=(), **options):
    """The launch shuts down when the mapper exits, because all other nodes depend on it."""
    argument_names = [*MAPPER_ARGUMENTS, *names]
    return create_node(
        'mapper', values, argument_names, flags, sigterm_timeout=SAVE_TIMEOUT_S, on_exit=Shutdown(), **options
    )


def create_labeler_nodes(values):
    if values['then']:
        model = [] if values['model'] in ('none', 'remote') else ['model']
        yield create_node('labeler', values, ['weights', 'classes', 'device', *model], [f"--method={values['then']}"])


def create_replay_nodes(values):
    """The nodes keep running after the player exits with status 0, so that the map can be inspected."""

    def stop_on_failure(event, context):
        return Shutdown(reason='the player failed') if event.returncode != 0 else None

    return [
        create_node('player', values, PLAYER_ARGUMENTS, on_exit=stop_on_failure),
        create_mapper_node(values, flags=['--lossless'] if values['rate'] == 'max' else []),
    ]


def create_viewer_nodes(values):
    is_enabled = {name: values[name].lower() == 'true' for name in BOOLEAN_ARGUMENTS}
    if is_enabled['foxglove']:
        yield create_node('foxglove', values, SERVER_ARGUMENTS, ['--control'] if is_enabled['control'] else [])
    if is_enabled['rviz']:
        yield Node(package='rviz2', executable='rviz2', arguments=['-d', str(Path(__file__).with_name('semfuse.rviz'))])
