# Stops navigation while the robot is lost. The search and a joystick still get through.
# twist_mux.launch.py and nav2.launch.py start it, and set use_stamped and the lock's topic.
/**:
  ros__parameters:
    use_stamped: false  # as Nav2 sends on Humble and Jazzy; true from Kilted on
    topics:
      navigation:
        topic: cmd_vel  # what Nav2 sends; the base listens to twist_mux's cmd_vel_out
        timeout: 0.5
        priority: 10
      search:
        topic: cmd_vel_search  # the localiser's search_topic
        timeout: 0.5
        priority: 60
      joystick:
        topic: cmd_vel_joy
        timeout: 0.5
        priority: 100
    locks:
      lost:
        topic: hpomdp_localizer/lost  # amcl/lost if the node runs under that name
        timeout: 1.0  # a localiser that has died or hangs locks too
        priority: 50
