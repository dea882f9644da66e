<?xml version="1.0"?>
<package format="3">
  <name>semfuse</name>
  <version>0.2.0</version>
  <description>Live semantic mapping from an RGB-D camera: the nodes and their launch files.</description>
  <!-- ament requires an email address; the .invalid domain is reserved and undeliverable. -->
  <maintainer email="semfuse@example.invalid">The semfuse project</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <!-- Node.js is needed too, but rosdep would install one that is too old. -->
  <depend>semfuse_msgs</depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
