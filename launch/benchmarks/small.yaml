# semfuse benchmark small
# Requires no dataset, and only the default segmenter's weights.
name: A generated room
description: The online method at two segmentation rates, and refine, on a simulated trajectory through a generated room.
classes: nyu13

scenes:
  - name: room
    simulate:
      size: 320x240
      frames: ${FRAMES:-600}

methods:
  - method: online
    every: [10, 30]
  - method: refine
    input: online, every 30
