# semfuse benchmark scannet SCANS=scannet/scans LIST=scannet/scannetv2_val.txt MINKUNET=weights.pth THREEDMV=models/scannetv2
# MINKUNET=formula THREEDMV=formula runs it with synthetic, untrained weights.
name: ScanNet validation
description: 3DMV, MinkUNet at 2 and 5 cm, and the online method. The networks label ScanNet's mesh, and the online map.
classes: scannet20

scenes:
  - path: ${SCANS}/{scene}
    list: ${LIST}
    poses: ${POSES:-track}

methods:
  - online
  - name: 3DMV
    method: 3dmv
    weights: ${THREEDMV}
    inputs: [mesh, online]
  - name: MinkUNet
    method: minkunet
    weights: ${MINKUNET}
    voxel_sizes: [0.02, 0.05]
    inputs: [mesh, online]
