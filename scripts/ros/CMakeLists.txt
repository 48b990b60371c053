# Builds the messages of one package that has no wheel: cmake -DPACKAGE=tf2_msgs ...
# With upstream's names and fields they get upstream's type hashes, so any ROS 2 node reads them.
cmake_minimum_required(VERSION 3.20)
project(${PACKAGE})

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(nav_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PACKAGE} ${messages} DEPENDENCIES geometry_msgs nav_msgs std_msgs)
ament_package()
