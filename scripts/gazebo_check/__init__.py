"""The check against Gazebo that scripts/gazebo-check runs."""
