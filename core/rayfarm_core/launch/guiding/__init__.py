"""Path guiding, as a kind of prepass. Each stage traces paths with the last stage's field."""

from ..prepass_kind import PrepassKind
from .field import describe_field
from .stages import finish_stage, schedule_stages
from .training import trace_training_paths

GUIDING_KIND = PrepassKind(schedule_stages, trace_training_paths, finish_stage, describe_field)
