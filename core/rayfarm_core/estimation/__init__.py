"""What a job will cost, from a small sample of its frames and pixels.

Start at `scenes.estimate_variants`. Only `totals` loads no numba.
"""
