# semfuse benchmark nyuv2 NYUV2=nyuv2 LIST=nyuv2/test-scenes.txt
# NYUV2 contains nyu_depth_v2_labeled.mat, classMapping40.mat, splits.mat, and the raw scene directories listed in LIST.
name: NYUv2
description: Each raw video is mapped, and its map is scored in 2D against the labeled test images of that video.
classes: nyu13

scenes:
  - path: ${NYUV2}/{scene}
    list: ${LIST}
    split: test

methods:
  - online
  - method: refine
    input: online
