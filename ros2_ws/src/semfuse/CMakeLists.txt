cmake_minimum_required(VERSION 3.16)
project(semfuse NONE)

find_package(ament_cmake REQUIRED)

get_filename_component(package_directory "${CMAKE_CURRENT_SOURCE_DIR}" REALPATH)
get_filename_component(ROOT "${package_directory}/../../.." ABSOLUTE)

find_program(NODE node)
if(NOT NODE)
  message(FATAL_ERROR "semfuse needs Node.js 26 or later: https://nodejs.org/en/download")
endif()
execute_process(COMMAND "${NODE}" "${ROOT}/scripts/node-version.cjs" RESULT_VARIABLE node_status ERROR_VARIABLE node_error)
if(NOT node_status EQUAL 0)
  # The next build searches again, and finds a Node that was installed in the meantime.
  unset(NODE CACHE)
  message(FATAL_ERROR "${node_error}")
endif()

# Both steps are no-ops when up to date. stderr is redirected because colcon reports any output on it as a problem.
add_custom_target(set_up ALL
  COMMAND sh -c "\"$0\" scripts/set-up.cjs 2>&1 && \"$0\" dist/cli/prepare-ros.js 2>&1" "${NODE}"
  WORKING_DIRECTORY "${ROOT}"
  VERBATIM)

# The executables run the clone's build, whose dependencies are too large to copy.
foreach(name semfuse mapper segmenter labeler player scorer foxglove)
  set(SUBCOMMAND "node ${name}")
  if(name STREQUAL "semfuse")
    set(SUBCOMMAND "")
  endif()
  configure_file(executable.sh.in "bin/${name}" @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/bin/${name}" DESTINATION "lib/${PROJECT_NAME}")
endforeach()
install(DIRECTORY "${ROOT}/launch" DESTINATION "share/${PROJECT_NAME}" PATTERN __pycache__ EXCLUDE)

ament_package()
