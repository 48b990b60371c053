"""What a running robot does round its localiser, with no ROS."""
