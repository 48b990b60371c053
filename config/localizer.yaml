# Every parameter of the localiser node, at its default. The key /** fits any name and namespace.
/**:
  ros__parameters:
    # The map: a Nav2 map, a building file, or a learned or written model.
    # With no file it comes from map_topic, and may change while the node runs.
    map: ""
    map_topic: map

    # Range sensors. Where they sit on the robot is read from TF.
    scan_topic: scan  # LaserScan or PointCloud2
    extra_scan_topics: [""]  # further lidars or depth cameras
    range_topics: [""]  # sensor_msgs/Range, from sonars or infrared sensors
    laser_min_range: -1.0  # metres; 0 or less takes the scan's own
    laser_max_range: -1.0
    cloud_min_height: 0.15  # metres above the base frame; other points are floor or ceiling
    cloud_max_height: 1.5

    # Measured poses, as of tags, reflectors, UWB or GNSS.
    pose_cue_topic: ~/pose_cue

    # Odometry is read from TF, and from this topic where TF has none.
    odom_topic: odom
    use_odometry: true  # false: follow the scans alone, and send the odometry too
    # Left empty, these two are found in TF or in the odometry's messages.
    odom_frame_id: ""
    base_frame_id: ""
    global_frame_id: map

    # The transform from map to odometry, sent from the first trusted pose on.
    tf_broadcast: true
    transform_tolerance: 1.0  # seconds by which it is dated ahead of the scan

    # A pose that nothing in view checks stays localized up to this standard deviation, in metres.
    max_deviation: 1.5

    # No initial pose is needed. A wrong one is recovered from.
    set_initial_pose: false
    initial_pose:
      x: 0.0
      y: 0.0
      yaw: 0.0
      floor: ""

    # Keep the floor and the pose of the last stop, as a prior for the next start.
    save_pose: true
    saved_pose_file: ""  # empty: $ROS_HOME/hpomdp_localizer/<namespace>/<name>.json

    # false: wait for Nav2's lifecycle manager, and keep a bond with it.
    autostart: true

    # true: AMCL keeps the transform, and is sent initialpose when it is wrong.
    companion: false

    # true: THE ROBOT MOVES BY ITSELF while it is lost. It avoids only what the lidar sees.
    search: false
    search_topic: cmd_vel  # cmd_vel_search with twist_mux.yaml
    robot_radius: 0.25  # metres from the base frame to the robot's furthest corner
