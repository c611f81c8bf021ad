"""Structs that point to arrays."""

from typing import Any

import numpy as np

from rayfarm_core.kernel.backend.memory import aligned_zeros

Array = np.ndarray[Any, Any]


class KernelStruct:
    """One struct for a kernel. It keeps alive the arrays that it points to."""

    def __init__(self, dtype: np.dtype[Any], **fields: Any) -> None:
        self.array = aligned_zeros(1, dtype)
        self._targets: list[Array] = []
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        """A nested struct is given as a dict, and a pointer as the array that it points to."""
        self._fill(self.array, fields)

    def with_fields(self, **fields: Any) -> "KernelStruct":
        """Copy the struct with some fields changed. The two share the arrays that they point to."""
        changed = KernelStruct(self.array.dtype)
        changed.array[:], changed._targets = self.array, list(self._targets)
        changed.set(**fields)
        return changed

    def __getitem__(self, name: str) -> Any:
        return self.array[name][0]

    def keep(self, target: Array) -> int:
        """Return the address of an array, which now lives as long as the struct."""
        if not target.flags.c_contiguous:
            raise ValueError("a kernel can only read contiguous arrays")
        self._targets.append(target)
        return target.ctypes.data

    @property
    def nbytes(self) -> int:
        return sum({target.ctypes.data: target.nbytes for target in self._targets}.values())

    def _fill(self, struct: Array, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if isinstance(value, dict):
                self._fill(struct[name], value)
            elif metadata := struct.dtype[name].metadata:
                if metadata["points_to"] not in (value.dtype, np.uint8):
                    raise TypeError(f"{name} cannot point to an array of {value.dtype}")
                struct[name] = self.keep(value)
            else:
                struct[name] = value
