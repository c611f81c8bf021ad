"""All that knows numba and LLVM: lanes, pointers, structs, the compiler and its cache."""
