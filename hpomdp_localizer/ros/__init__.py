"""Nodes and displays: the only package that imports rclpy."""
