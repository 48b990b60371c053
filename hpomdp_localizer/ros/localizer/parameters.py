"""The localiser node's parameters. Those that AMCL has too go by its names."""

from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.estimating import MAX_DEVIATION
from hpomdp_localizer.ros.parameters import Parameter

_FAR = (-1e7, 1e7)

PARAMETERS = {
    "map": Parameter(
        "", "A Nav2 map, building file, or learned or written model. Empty: map_topic.", live=True
    ),
    "map_topic": Parameter("map", "Where the map comes from if there is no file."),
    "scan_topic": Parameter("scan", "The lidar's LaserScan or PointCloud2."),
    "extra_scan_topics": Parameter([], "Those of further lidars or depth cameras."),
    "range_topics": Parameter([], "The Range topics of a ring of sonars or infrared sensors."),
    "odom_topic": Parameter("odom", "Odometry, used where TF has none. Empty: TF only."),
    "use_odometry": Parameter(True, "False: follow the scans alone, and send the odometry too."),
    "pose_cue_topic": Parameter("~/pose_cue", "Measured poses, as of tags, UWB or GNSS."),
    "laser_min_range": Parameter(-1.0, "Metres. 0 or less: the scan's own.", (-1, 1e4)),
    "laser_max_range": Parameter(-1.0, "Metres. 0 or less: the scan's own.", (-1, 1e4)),
    "cloud_min_height": Parameter(
        Wiring.cloud_min_height, "Metres above the base frame. Lower points are floor.", (-100, 100)
    ),
    "cloud_max_height": Parameter(
        Wiring.cloud_max_height, "Likewise. Higher points are ceiling.", (-100, 100)
    ),
    "max_deviation": Parameter(
        MAX_DEVIATION, "Metres of standard deviation up to which a pose is localized.", (0.05, 1e3)
    ),
    "global_frame_id": Parameter("map", "The map's frame."),
    "odom_frame_id": Parameter("", "The odometry frame. Empty: found in TF or the odometry."),
    "base_frame_id": Parameter("", "The robot's frame. Empty: found in TF or the odometry."),
    "tf_broadcast": Parameter(True, "Send the transform from map to odometry.", live=True),
    "transform_tolerance": Parameter(
        1.0, "Seconds by which that transform is dated ahead of the scan.", (0, 3600), live=True
    ),
    "set_initial_pose": Parameter(False, "Start from initial_pose instead of searching."),
    "initial_pose.x": Parameter(0.0, "Metres, in the map frame.", _FAR),
    "initial_pose.y": Parameter(0.0, "Metres, in the map frame.", _FAR),
    "initial_pose.yaw": Parameter(0.0, "Radians, in the map frame.", (-7, 7)),
    "initial_pose.floor": Parameter("", "The floor of an initial pose, if known."),
    "save_pose": Parameter(True, "Keep the pose of the last stop, as a prior for the next start."),
    "saved_pose_file": Parameter("", "Where to keep it. Empty: under ROS_HOME, by node name."),
    "autostart": Parameter(True, "Activate at once. False: wait for a lifecycle manager."),
    "companion": Parameter(False, "Leave the transform to AMCL, and correct it by initialpose."),
    "search": Parameter(False, "Drive, clear of obstacles, to be found while lost.", live=True),
    "search_topic": Parameter("cmd_vel", "Where the search sends its Twist or TwistStamped."),
    "robot_radius": Parameter(
        0.25, "Metres from the base frame to the robot's furthest corner.", (0.01, 5)
    ),
}
