"""What a job will cost, from a small sample of its frames and pixels.

Start at `scenes.estimate_scene`. Only `totals` loads no numba.
"""
