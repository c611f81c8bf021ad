"""The processor that numba compiles for."""

import llvmlite.binding as llvm
from numba.core import codegen, config

CPU_NAME: str = config.CPU_NAME or llvm.get_host_cpu_name()
CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
_ENABLED = set(CPU_FEATURES.split(","))

HAS_AVX512 = {"+avx512f", "+avx512vl", "+avx512dq"} <= _ENABLED
HAS_AVX2 = "+avx2" in _ENABLED
