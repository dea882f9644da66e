rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  duration:
    nanoseconds: 100001000
  starting_time:
    nanoseconds_since_epoch: 0
  message_count: 62
  topics_with_message_count:
    - topic_metadata:
        name: /semfuse/classes
        type: semfuse_msgs/msg/LabelSet
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/odom
        type: nav_msgs/msg/Odometry
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 10
            reliability: 1
            durability: 2
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 4
    - topic_metadata:
        name: /semfuse/camera
        type: visualization_msgs/msg/Marker
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 4
    - topic_metadata:
        name: /tf
        type: tf2_msgs/msg/TFMessage
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 10
            reliability: 1
            durability: 2
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 4
    - topic_metadata:
        name: /semfuse/status
        type: semfuse_msgs/msg/MapperStatus
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 6
    - topic_metadata:
        name: /semfuse/path
        type: nav_msgs/msg/Path
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/truth/aligned_path
        type: nav_msgs/msg/Path
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/metrics
        type: semfuse_msgs/msg/Metrics
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 3
    - topic_metadata:
        name: /semfuse/map/tile_30
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_39
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_14
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_38
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_13
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_21
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_23
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_15
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_31
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_29
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_22
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_47
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_37
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_46
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/map/tile_45
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 2
    - topic_metadata:
        name: /semfuse/label_image
        type: sensor_msgs/msg/Image
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/label_image/compressed
        type: sensor_msgs/msg/CompressedImage
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/offline/classes
        type: semfuse_msgs/msg/LabelSet
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/offline/view
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/offline/metrics
        type: semfuse_msgs/msg/Metrics
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 1
            reliability: 1
            durability: 1
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
    - topic_metadata:
        name: /semfuse/map
        type: sensor_msgs/msg/PointCloud2
        serialization_format: cdr
        offered_qos_profiles: |
          - history: 1
            depth: 10
            reliability: 1
            durability: 2
            deadline:
              sec: 0
              nsec: 0
            lifespan:
              sec: 0
              nsec: 0
            liveliness: 1
            liveliness_lease_duration:
              sec: 0
              nsec: 0
            avoid_ros_namespace_conventions: false
      message_count: 1
  compression_format: ""
  compression_mode: ""
  relative_file_paths:
    - recording_0.mcap
  files:
    - path: recording_0.mcap
      duration:
        nanoseconds: 100001000
      starting_time:
        nanoseconds_since_epoch: 0
      message_count: 62
