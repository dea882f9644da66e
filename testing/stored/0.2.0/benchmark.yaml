scenes: [bag]
methods:
  - {method: online, model: none, poses: given}
