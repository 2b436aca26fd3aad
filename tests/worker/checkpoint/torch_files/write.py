"""Rewrites the files beside it with torch, which the tests themselves do without."""

from pathlib import Path

import torch

module = torch.nn.Module()
grid = torch.arange(12.0).reshape(3, 4)
module.register_buffer("grid", grid)
state = module.state_dict()  # An OrderedDict with _metadata.
state["transposed"] = grid.T
state["corner"] = grid[1:, 2:]
state["column"] = grid[:, 1]
state["row"] = torch.tensor([[1.0], [2.0]]).T
state["parameter"] = torch.nn.Parameter(torch.tensor([0.5, -2.0], dtype=torch.float16))
state["scalar"] = torch.tensor(7.0, dtype=torch.bfloat16)
state["empty"] = torch.zeros(0, 3)
state["positions"] = torch.arange(3)
state["note"] = {"rate": 0.1, "steps": [1 << 40]}

folder = Path(__file__).parent
torch.save(state, folder / "zip.bin")
torch.save(state, folder / "protocol4.bin", pickle_protocol=4)
torch.save(state, folder / "older.bin", _use_new_zipfile_serialization=False)
