"""The stores' errors. Each message is fit to show to a user or an operator."""


class StoreError(Exception):
    pass


class StoreUnavailable(StoreError):
    """The database or the blob store cannot be reached, or another server holds it."""


class DiskFull(StoreError):
    """Nothing partial was left behind; the same call works once there is space."""

    def __init__(self) -> None:
        super().__init__("the farm's disk is full")


class DamagedData(StoreError):
    """Stored bytes are missing, or do not match their checksum."""


class NotFound(StoreError):
    pass


class Deleted(NotFound):
    """The job or batch existed, and was deleted or has expired."""


class Conflict(StoreError):
    """The request conflicts with the current state."""


class IllegalTransition(Conflict):
    def __init__(self, status: str, to: str) -> None:
        super().__init__(f"the job is {status}, so it cannot become {to}")


class QueueFull(StoreError):
    pass


class QuotaExceeded(StoreError):
    """An owner's stored bytes would pass their limit."""


class KeyReused(StoreError):
    def __init__(self) -> None:
        super().__init__("this Idempotency-Key was already used for a different request")


class AssetsMissing(StoreError):
    def __init__(self, sha256s: set[str]) -> None:
        super().__init__(f"not uploaded: {', '.join(sorted(sha256s))}")
        self.sha256s = sha256s
