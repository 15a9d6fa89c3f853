# Everyone in one image, nearest first. The stamp and frame are the image's.
std_msgs/Header header
Skeleton[] skeletons
