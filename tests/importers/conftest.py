from support.importing import without_child

__all__ = ["without_child"]
