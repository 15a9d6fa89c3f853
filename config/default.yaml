# The node's defaults. Copy this file, edit it, and launch with params_file:=FILE.
/**:
  ros__parameters:
    # auto is accurate on a GPU and fast on a CPU. One of auto, fast, accurate.
    preset: "auto"
    # auto, cpu, cuda, cuda:N, or eager for plain PyTorch on the CPU.
    device: "auto"
    # A weights folder or file from training. Empty for the shipped ones.
    weights: ""
    # The most CPU threads to compute on. 0 chooses by the work. From 0 to 256.
    threads: 0
    # Seconds that a result may take. To keep to this and to the camera's rate, far and still people are looked at less often. 0 takes as long as it needs. From 0 to 60. Can change at run time.
    max_frame_time: 0.2
    # Configure and activate at once. False leaves that to a lifecycle manager.
    autostart: true
    # False keeps people's pictures off every topic: no overlay, and no crops.
    pictures: true
    # Subscribe to CompressedImage on the image topic plus /compressed.
    compressed: false
    # Of the image subscription. auto follows the publisher. One of auto, reliable, best_effort.
    reliability: "auto"
    # The CameraInfo topic. Empty for the image topic's sibling; none to ignore CameraInfo.
    camera_info: ""
    # What the pictures are. auto recognises a 360-degree camera's; single is one lens. One of auto, single, dual_fisheye, equirectangular.
    projection: "auto"
    # A file from ROS, Kalibr, OpenCV or another tool. Empty to use camera_info, or else learn the lens.
    calibration: ""
    # Which of that file's cameras, by name or index. Empty for the first.
    calibration_name: ""
    # The file that save_calibration writes and the node resumes from. Empty for one in ~/.ros.
    saved_calibration: ""
    # Away from the floor, in optical axes: [0, 0, -1] on a ceiling. Zeros to learn it.
    up: [0.0, 0.0, 0.0]
    # Of the camera above the floor, in metres. 0 if unknown. From 0 to 50.
    height: 0.0
    # The tf frame to track in. Empty for odom, if the camera is under it; none for the camera's own.
    fixed_frame: ""
    # A tf frame on the floor with z up, such as base_footprint, for up and height.
    floor_frame: ""
    # If set, a tf child of the image's frame is published under this name: on the floor, z up.
    level_frame: ""
    # The frame that people are published in: a tf frame such as map, or floor for level_frame. Empty for the image's.
    output_frame: ""
    # Stands in for an empty frame_id, which RViz and tf reject.
    default_frame_id: "camera"
    # Publish /humans/bodies/* and their tf frames, if hri_msgs is installed.
    rep155: true
    # Seconds without an image before the input counts as stopped. From 0.1 to 3600. Can change at run time.
    input_timeout: 3.0
    # People who score less are not reported. A tracked person may fall to half of it. From 0 to 1. Can change at run time.
    min_score: 0.45
    # Weaker detections are not examined. Lower finds more people and costs more. From 0.01 to 1. Can change at run time.
    min_detection: 0.2
    # Past this many, the nearest are kept and diagnostics say so. From 1 to 200. Can change at run time.
    max_people: 100
    # For a rig: its cameras' image topics, in a list.
    images: ""
    # For a rig: its cameras' names. Empty to name them by their topics.
    cameras: ""
    # For a rig: two cameras, and the metres between them, as [door, window, 4.2].
    distance: ""
