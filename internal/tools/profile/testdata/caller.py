import ctypes
import sys

solver, roctx = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2])
roctx.roctxRangePushA(b"from Python")
solver.launch_one()  # the launch
roctx.roctxRangePop()
