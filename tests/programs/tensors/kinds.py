"""Keeps tensors of many kinds, and prints what the garbage collector knows of them."""

import gc
import json
import os
import threading

import numpy
import torch

kept = {}


def in_thread():
    kept["thread"] = torch.full((3, 3), 2.0)  # @thread


def main():
    base = torch.arange(60000, dtype=torch.int64).clone()  # @base
    kept["base"], kept["halves"] = base, base.chunk(2)  # @halves
    kept["row"] = torch.ones(1000, 100)[7]  # @row
    kept["heir"] = torch.ones(2000, 10, dtype=torch.float64)[:5].detach()  # @heir
    kept["deep"] = torch.zeros(2, 1, 3, 1, 2, 1, 2, dtype=torch.bfloat16)
    kept["scalar"], kept["none"] = torch.tensor(True), torch.empty(0, 4, dtype=torch.uint8)
    kept["meta"] = torch.empty(1 << 20, 1 << 10, device="meta")
    kept["complex"] = torch.ones(4, dtype=torch.complex64)
    kept["numpy"] = torch.from_numpy(numpy.zeros((5, 6), dtype=numpy.int32))
    kept["sparse"] = torch.eye(4).to_sparse()
    kept["resized"] = torch.empty(2).resize_(40, 50)
    kept["turned"] = torch.empty(2, 5).t_().unsqueeze_(0)
    kept["out"] = torch.empty(0)
    torch.mm(torch.ones(8, 9), torch.ones(9, 7), out=kept["out"])
    kept["swapped"] = torch.ones(100)
    kept["swapped"].data = torch.ones(3, 4, dtype=torch.float16)
    kept["many"] = torch.ones(3000, 2).unbind()
    with torch.inference_mode():
        kept["inferred"] = torch.ones(6, 6).softmax(0)  # @inferred
    try:
        torch.ones(2, 3) @ torch.ones(2, 3)
    except RuntimeError:
        kept["after"] = torch.linspace(0, 1, 11)  # @after
    with torch.profiler.profile() as profile:
        kept["profiled"] = torch.ones(5).cumsum(0)  # @profiled
    assert "aten::cumsum" in [event.name for event in profile.events()]
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    if os.fork() == 0:
        kept["child"] = base[:10], torch.ones(25)
        os._exit(0)
    os.wait()


def facts(tensor):
    storage = None if tensor.is_sparse or tensor.is_meta else tensor.untyped_storage()
    return {
        "address": hex(tensor._cdata),
        "shape": list(tensor.shape),
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "view": tensor._is_view(),
        "device": None if tensor.is_sparse else str(tensor.device),
        "storage": storage is not None and [storage.data_ptr(), storage.nbytes()],
    }


main()
gc.collect()
print(json.dumps([facts(each) for each in gc.get_objects() if type(each) is torch.Tensor]))
