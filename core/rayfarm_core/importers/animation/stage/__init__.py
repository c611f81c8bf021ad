"""Poses a USD stage from its time samples, without the library that read them.

Times are the stage's time codes. The arithmetic is ours, so it has the same bits on every machine.
"""
