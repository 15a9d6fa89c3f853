<?xml version="1.0" encoding="UTF-8"?>
<!-- For both the process that publishes the images and the node: export FASTRTPS_DEFAULT_PROFILES_FILE=this file
     (from Kilted on, FASTDDS_DEFAULT_PROFILES_FILE).
     Fast DDS's own shared memory holds 512 kB, so parts of a large image get lost and are sent again. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_images</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
