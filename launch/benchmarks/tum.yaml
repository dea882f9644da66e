# semfuse benchmark tum TUM=data/tum
# TUM contains the extracted sequences. A missing sequence is reported as failed.
name: TUM RGB-D
description: Trajectory error with and without loop closure.

scenes:
  - path: ${TUM}/rgbd_dataset_{scene}
    list: [freiburg1_xyz, freiburg1_desk, freiburg1_room, freiburg2_xyz, freiburg3_long_office_household]

methods:
  - method: online
    model: none
    loops: [true, false]
