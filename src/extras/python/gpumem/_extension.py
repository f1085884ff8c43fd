"""Builds the extension for the installed PyTorch, once. As a script, it does the build itself."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib import import_module
from pathlib import Path

_NAME = "gpumem_torch_allocator"
_SOURCES = Path(__file__).resolve().parent / "extension"


class BuildError(Exception):
    """There is no compiler, or the extension does not fit this PyTorch."""


def built_extension() -> Path:
    torch = import_module("torch")
    digest = hashlib.sha256(f"{torch.__version__} {torch.version.git_version}".encode())
    for source in sorted(_SOURCES.rglob("*.[ch]*")):
        digest.update(source.read_bytes())
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or caches / "torch_extensions")
    built = folder / f"{_NAME}_{digest.hexdigest()[:16]}.so"
    if built.exists():
        return built

    print(f"gpumem: building its allocator for PyTorch {torch.__version__}, once", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    # The builder starts CUDA, which this process must not do yet. Ranks that start together each
    # build in a folder of their own.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        environment = {
            **os.environ,
            "PATH": os.environ.get("PATH", "") + os.pathsep + sysconfig.get_path("scripts"),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        run = subprocess.run(
            [sys.executable, __file__, scratch], env=environment, capture_output=True, check=False
        )
        if run.returncode != 0:
            log = built.with_suffix(".log")
            log.write_bytes(run.stdout + run.stderr)
            raise BuildError(
                f"its allocator did not build, as {log} shows; that takes a C++ compiler, "
                "ninja, setuptools and a PyTorch with the interface of 2.11"
            )
        (Path(scratch) / f"{_NAME}.so").replace(built)
    return built


def _build(folder: str) -> None:
    builder = import_module("torch.utils.cpp_extension")
    packages = Path(str(import_module("torch").__file__)).parent.parent
    # PyTorch's own packages bring CUDA's headers, so no toolkit is needed. Triton has the few that
    # NVIDIA's leave to the compiler's.
    headers = [*packages.glob("nvidia/cu*/include"), packages / "triton/backends/nvidia/include"]
    if builder.CUDA_HOME:
        headers.append(Path(builder.CUDA_HOME) / "include")
    # The builder also loads what it has built, and gpumem is not in this process.
    import_module("torch").ops.load_library = lambda _path: None
    builder.load(
        _NAME,
        [str(_SOURCES / "allocator.cpp")],
        extra_cflags=["-O2", "-fvisibility=hidden"],
        extra_ldflags=["-lc10_cuda"],
        extra_include_paths=[str(path) for path in (_SOURCES, *headers)],
        build_directory=folder,
        with_cuda=False,
        is_python_module=False,
    )


if __name__ == "__main__":
    _build(sys.argv[1])
