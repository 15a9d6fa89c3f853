"""The ROS 2 node. Nothing outside this subpackage imports rclpy."""
