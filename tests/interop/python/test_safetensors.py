"""load_safetensors beside the safetensors package."""

import pytest
import safetensors.torch
import torch

import gpumem
from gpumem._safetensors_header import DTYPES

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def raw(tensor):
    return tensor.cpu().reshape(-1).view(torch.uint8)


@pytest.mark.parametrize("device", DEVICES)
def test_every_dtype_loads_as_the_package_loads_it(tmp_path, device):
    tensors = {
        "scalar": torch.tensor(1.5),
        "empty": torch.empty(0, 3),
        "größe": torch.rand(999_999),
    }
    for dtype, (_, name) in DTYPES.items():
        if name:
            noise = torch.randint(2 if dtype == "BOOL" else 256, (3, 5, 8), dtype=torch.uint8)
            tensors[dtype] = noise.view(getattr(torch, name))
    path = tmp_path / "all.safetensors"
    safetensors.torch.save_file(tensors, path, metadata={"format": "pt"})
    expected, loaded = (
        safetensors.torch.load_file(path, device),
        gpumem.load_safetensors(path, device),
    )
    assert loaded.keys() == expected.keys() == tensors.keys()
    for name, tensor in loaded.items():
        other = expected[name]
        assert (tensor.dtype, tensor.shape, tensor.device) == (
            other.dtype,
            other.shape,
            other.device,
        )
        assert torch.equal(raw(tensor), raw(other)), name


@pytest.mark.parametrize("device", DEVICES)
def test_a_file_without_tensors(tmp_path, device):
    safetensors.torch.save_file({}, tmp_path / "none")
    assert gpumem.load_safetensors(tmp_path / "none", device) == {}
