"""What turns a same-bits scene into one with every light and camera that is an optional feature."""

LIGHTS = [
    {"type": "area", "position": [0, 1.5, 0], "size": [1.5, 0.5], "temperature": 3200},
    {"type": "area", "position": [0.2, 1.7, 0], "direction": [-0.3, -1, 0], "shape": "disk"},
    {"type": "point", "position": [0.5, 1, 0.5], "radius": 0.4},
    {"type": "point", "position": [-0.6, 1.2, 0.4], "ies": "washer.ies"},
    {"type": "spot", "position": [0, 1.4, 1], "radius": 0.2, "ies": "washer.ies"},
]
SKY = {"sky": {"sun_elevation": 12, "haze": 2, "sun_diameter": 5}, "scale": 0.2}
POSE = [[1, 0, 0, 0], [0, -1, 0, 0.8], [0, 0, -1, 2], [0, 0, 0, 1]]
LENS = {"type": "opencv", "fx": 25, "fy": 25, "cx": 14, "cy": 9, "pose": POSE}
CAMERAS = {  # By the method that renders it.
    "path": LENS | {"distortion": [-0.3, 0.1, 0.01, -0.02, 0]},
    "light tracing": {"type": "panorama", "position": [0.3, 0.9, 0.6]},
    "neighbors": {"position": [1, 1, 2.5], "shift": [-0.1, 0.1], "aperture_radius": 0.05},
}


def with_studio_lights(scene, method):
    return scene | {"lights": LIGHTS, "environment": SKY, "camera": CAMERAS[method]}
