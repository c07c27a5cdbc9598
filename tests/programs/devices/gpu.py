"""Uses a real GPU through PyTorch and the CUDA runtime that it has loaded."""

import ctypes
import json
from pathlib import Path

import torch

kept = torch.ones(1000, 1000, device="cuda")  # @kept
torch.ones(4000, 1000, device="cuda")

maps = Path("/proc/self/maps").read_text().splitlines()
runtime = ctypes.CDLL(next(line.split()[-1] for line in maps if "libcudart" in line))
plain, pinned = ctypes.c_void_p(), ctypes.c_void_p()
assert runtime.cudaMalloc(ctypes.byref(plain), ctypes.c_size_t(12345)) == 0  # @plain
assert runtime.cudaMallocHost(ctypes.byref(pinned), ctypes.c_size_t(4096)) == 0  # @pinned
runtime.cudaFree(pinned)  # @family
runtime.cudaGetLastError()
print(
    json.dumps(
        {"reserved": torch.cuda.memory_reserved(), "allocated": torch.cuda.memory_allocated()}
    )
)
