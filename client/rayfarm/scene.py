"""The scene format as typed, frozen models. Their fields are the keys of docs/scene-format.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rayfarm_core.scene import *  # noqa: F403
else:
    import rayfarm_core.scene as _scene

    # Only the classes are public: the package's functions and type aliases may change.
    __all__ = sorted(name for name in _scene.__all__ if isinstance(getattr(_scene, name), type))
    globals().update({name: getattr(_scene, name) for name in __all__})
