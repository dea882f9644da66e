# semfuse benchmark samples DATA=data
# docs/benchmark.md describes the contents of DATA.
name: Online labels against refine
description: >-
  The online method and refine, on a simulated trajectory through a ScanNet scan, two real recordings and NYUv2 test images.
classes: scannet20

scenes:
  - name: scene0000_00-simulated
    simulate:
      mesh: ${DATA}/scannet/scene0000_00
      size: 320x240
  # The sample has only every tenth frame: too sparse for tracking, and equal to the default segmentation rate.
  - path: ${DATA}/scannet/scene0378_00
    poses: given
    every: 1
  - name: fr1_xyz
    path: ${DATA}/rgbd_dataset_freiburg1_xyz
  - name: nyuv2-stills
    path: ${DATA}/nyuv2/test

methods:
  - online
  - method: refine
    input: online
    only: [scene0000_00-simulated, scene0378_00, fr1_xyz]
