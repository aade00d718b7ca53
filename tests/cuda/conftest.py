import ctypes
import os
import tempfile

# Frit then finds the simulated driver loaded, and compiles every kernel anew into a folder of its own.
ctypes.CDLL(os.environ["FRIT_SIMULATOR"] + "/libcuda.so.1")
folder = tempfile.TemporaryDirectory()
os.environ.update(FRIT_BACKEND="cuda", FRIT_KERNEL_CACHE="off", FRIT_PTX_CACHE=folder.name)
