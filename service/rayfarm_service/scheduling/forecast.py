"""Predicts how much other work the farm does before a new job ends, if no more jobs come."""

from collections import defaultdict
from collections.abc import Mapping

from rayfarm_service.scheduling.fair_share import LOW_PRIORITY_WEIGHT


def competing_seconds(
    backlog: Mapping[tuple[str, int], float], owner: str, priority: int, seconds: float
) -> float:
    """`backlog` has the core-seconds left by owner and priority, and `seconds` the new job's."""
    own = {level: left for (name, level), left in backlog.items() if name == owner}
    own[priority] = own.get(priority, 0) + seconds
    served = _served_until_empty(own, priority)
    others: defaultdict[str, float] = defaultdict(float)
    for (name, _), left in backlog.items():
        if name != owner:
            others[name] += left
    # Owners share equally, so each of the others gets as much as this one, or else all it needs.
    return served - seconds + sum(min(left, served) for left in others.values())


def _served_until_empty(queues: dict[int, float], priority: int) -> float:
    """Serve one owner's priorities by their weights until `priority` has no work left."""
    served = 0.0
    while priority in queues:
        weights = dict.fromkeys(queues, LOW_PRIORITY_WEIGHT / max(len(queues) - 1, 1))
        weights[max(queues)] = 1
        step, emptied = min((left / weights[level], level) for level, left in queues.items())
        served += step * sum(weights.values())
        queues = {n: left - step * weights[n] for n, left in queues.items() if n != emptied}
    return served
