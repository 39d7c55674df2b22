# sightloop watch --config configs/many-cameras.yaml --run runs/site
# The cameras share one base and one trainer. Each has its own buffer and its own specialist.

cameras:
  - name: gate
    source: rtsp://camera.example:554/channel/1
    user: admin
    password: ${CAMERA_PASSWORD}
  - name: car park
    source: rtsp://camera.example:554/channel/2
    user: admin
    password: ${CAMERA_PASSWORD}
    # Nothing in the top left corner, where the public road is. Points are fractions of the width and the height.
    masks:
      - [[0, 0], [0.6, 0], [0, 0.3]]
  - name: lobby
    source: http://camera.example/video.mjpg
    classes: [person]

classes: [person, vehicle]
buffer_megabytes: 200
keep_days: 14

# For Home Assistant.
# mqtt:
#   host: broker.example
#   user: sightloop
#   password: ${MQTT_PASSWORD}
