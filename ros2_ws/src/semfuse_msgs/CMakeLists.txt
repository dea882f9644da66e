cmake_minimum_required(VERSION 3.16)
project(semfuse_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

# rosidl derives an interface's namespace from its parent directory, "msg" or "srv", so symlink both names to msgs/.
get_filename_component(package_directory "${CMAKE_CURRENT_SOURCE_DIR}" REALPATH)
get_filename_component(definitions "${package_directory}/../../../msgs" ABSOLUTE)
set(symlink_directory "${CMAKE_CURRENT_BINARY_DIR}/linked")
file(MAKE_DIRECTORY "${symlink_directory}")
file(CREATE_LINK "${definitions}" "${symlink_directory}/msg" SYMBOLIC)
file(CREATE_LINK "${definitions}" "${symlink_directory}/srv" SYMBOLIC)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${definitions}" "${definitions}/*.msg")
list(TRANSFORM messages PREPEND "${symlink_directory}:msg/")
file(GLOB services CONFIGURE_DEPENDS RELATIVE "${definitions}" "${definitions}/*.srv")
list(TRANSFORM services PREPEND "${symlink_directory}:srv/")
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} ${services} DEPENDENCIES std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
