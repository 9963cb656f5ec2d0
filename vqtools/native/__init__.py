"""Turns Numba kernels into machine code once, and calls them without importing Numba.

Importing Numba and loading its cache takes over half a second in every process. So a child
process compiles a kernel module to an object file (`build`), and later runs only link that
file (`loader`) and call it through ctypes, which releases the GIL.
"""
