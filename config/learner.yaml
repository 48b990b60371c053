# Every parameter of the learner node, at its default. The key /** fits any name and namespace.
/**:
  ros__parameters:
    bags: [""]
    # What to start from: a Nav2 map, a building file, or a learned or written model.
    # With none, a model is discovered in the bags.
    map: ""
    out: ""  # the model file to write
    report: ""  # left empty, it is written beside the model

    # Topics and frames are found in the bags wherever there is one candidate.
    scan_topics: [""]  # LaserScan or Range
    odom_topic: ""  # to use in place of the odometry in TF
    cmd_vel_topic: ""  # for a written model that goes by velocity commands
    odom_frame_id: ""
    base_frame_id: ""
    mount: ""  # the lidar's "X Y YAW" on the base, for bags recorded without /tf_static
    laser_min_range: -1.0  # metres; 0 or less takes the scan's own
    laser_max_range: -1.0
    cloud_min_height: 0.15  # metres above the base frame; other points are floor or ceiling
    cloud_max_height: 1.5
    use_odometry: true  # false: follow the scans alone

    # Sensors that have no map, such as ["/wifi/rssi"]. Each gets a fingerprint.
    # Write NAME=TOPIC where the bags have a sensor on another topic than its name.
    sensors: [""]

    initial_pose: ""  # "X Y YAW" at which each bag starts, if the robot is not found by itself
    floor: ""  # the floor on which each bag starts

    iterations: 0  # at most; 0 takes 10 for a map and 100 for a written model
    jobs: 0  # processes; 0 takes one a core
    dask: ""  # a scheduler's address; its workers must see the bags and the model's folder
