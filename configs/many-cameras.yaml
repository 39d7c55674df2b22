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
  - name: lobby
    source: http://camera.example/video.mjpg

classes: [person, vehicle]
buffer_megabytes: 200
