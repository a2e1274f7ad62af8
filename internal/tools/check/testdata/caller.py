"""Calls HIP through ctypes: it overruns a buffer, and leaks that. usage: caller.py LIBRARY CODE_OBJECT"""
import ctypes
import sys

hip = ctypes.CDLL(sys.argv[1])


def größe(size: int) -> ctypes.c_void_p:
    pointer = ctypes.c_void_p()
    hip.hipMalloc(ctypes.byref(pointer), ctypes.c_size_t(size))  # the allocation
    return pointer


module, kernel, buffer = ctypes.c_void_p(), ctypes.c_void_p(), größe(400)  # its caller
hip.hipModuleLoad(ctypes.byref(module), sys.argv[2].encode())
hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"fill")
arguments = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 128, 1, 1, 0, None, arguments, None)  # the launch
hip.hipDeviceSynchronize()
