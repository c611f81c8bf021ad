"""Samples what moves while the shutter is open. The kernel blends linearly between the samples.

An `offset` is a time in shutters: -0.5 when it opens, 0 at the frame's own time, 0.5 when it shuts.
"""
