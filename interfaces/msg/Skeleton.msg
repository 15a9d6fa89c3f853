# One person, in metres, in the optical frame of the image: x right, y down, z forward.

# Indices into joints, pixels and confidence, in COCO order.
uint8 NOSE=0
uint8 LEFT_EYE=1
uint8 RIGHT_EYE=2
uint8 LEFT_EAR=3
uint8 RIGHT_EAR=4
uint8 LEFT_SHOULDER=5
uint8 RIGHT_SHOULDER=6
uint8 LEFT_ELBOW=7
uint8 RIGHT_ELBOW=8
uint8 LEFT_WRIST=9
uint8 RIGHT_WRIST=10
uint8 LEFT_HIP=11
uint8 RIGHT_HIP=12
uint8 LEFT_KNEE=13
uint8 RIGHT_KNEE=14
uint8 LEFT_ANKLE=15
uint8 RIGHT_ANKLE=16

string POSTURE_UNKNOWN="unknown"
string POSTURE_STANDING="standing"
string POSTURE_SITTING="sitting"
string POSTURE_LYING="lying"

# Stays with the person, and is never given to anyone else while the node runs.
uint32 id
# From 0 to 1.
float32 score
# At the mid-hip, with x out of the chest and z towards the head.
geometry_msgs/PoseWithCovariance root
# Of the root, in metres a second. Relative to the fixed frame, if the node has one.
geometry_msgs/Vector3 velocity
string posture

geometry_msgs/Point[17] joints
Pixel[17] pixels
# From 0 to 1. Low for a joint that is hidden or outside the picture.
float32[17] confidence
# In the image: the centre's x and y, width, height, and degrees clockwise.
float32[5] box
