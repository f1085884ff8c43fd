"""One pool of GPU memory for PyTorch, CuPy and C++, with fast copies and regions that sleep."""

from ._copies import download, upload
from ._cupy import use_for_cupy
from ._library import Error, install_prefix
from ._pool import (
    LabelStats,
    Stats,
    get_setting,
    label,
    label_stats,
    reset_peaks,
    set_limit,
    set_setting,
    stats,
)
from ._regions import Region, RegionInfo, trim
from ._safetensors import load_safetensors
from ._torch import torch_mem_pool, use_for_torch

__all__ = [
    "Error",
    "LabelStats",
    "Region",
    "RegionInfo",
    "Stats",
    "download",
    "get_setting",
    "install_prefix",
    "label",
    "label_stats",
    "load_safetensors",
    "reset_peaks",
    "set_limit",
    "set_setting",
    "stats",
    "torch_mem_pool",
    "trim",
    "upload",
    "use_for_cupy",
    "use_for_torch",
]
