"""Odometry and readings in, an estimate out."""
