"""Simulated robots on ROS topics, and the runs that judge the real node against them."""
