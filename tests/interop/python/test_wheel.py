"""pip builds the package from a git URL, with PyPI's nvcc, and it works outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]


def test_it_installs_in_a_fresh_environment_without_a_toolkit(tmp_path):
    hidden = ("PYTHONPATH", "CUDACXX", "CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    # One architecture and no optimisation keep the build short.
    environment.update(
        CUDAARCHS="90", SKBUILD_CMAKE_BUILD_TYPE="None", SKBUILD_BUILD_DIR=str(tmp_path / "build")
    )

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    # A snapshot of the working tree, so that uncommitted changes are tested too.
    for folder in "include", "src", "docs":
        shutil.copytree(SOURCE / folder, tmp_path / "repository" / folder)
    shutil.copy(SOURCE / "CMakeLists.txt", tmp_path / "repository")
    git = (
        "git",
        "-C",
        "repository",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
    )
    for step in ("init", "--quiet"), ("add", "."), ("commit", "--quiet", "-m", "Snapshot"):
        run(*git, *step)

    run(sys.executable, "-m", "venv", "fresh")
    python = "fresh/bin/python"
    url = f"git+{(tmp_path / 'repository').as_uri()}#subdirectory=src/extras/python"
    run(python, "-m", "pip", "wheel", "--quiet", url)
    assert "nvidia/cu13/bin/nvcc" in (tmp_path / "build" / "CMakeCache.txt").read_text()
    run(
        python, "-m", "pip", "install", "--quiet", next(tmp_path.glob("libgpumem-*-py3-none-*.whl"))
    )
    for folder in "repository", "build":
        shutil.rmtree(tmp_path / folder)

    assert "host back end" in run("fresh/bin/gpumem", "info")
    code = "import gpumem; gpumem.stats(); gpumem._adaptors.shim(); print(gpumem.install_prefix())"
    prefix = Path(run(python, "-c", code).strip())
    assert prefix.is_relative_to(tmp_path / "fresh")
    assert (prefix / "extension" / "gpumem" / "limit.h").exists()
    cmake = os.environ["GPUMEM_TEST_CMAKE"]
    run(
        cmake,
        "-S",
        SOURCE / "tests/consumers/c99",
        "-B",
        "consumer",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run(cmake, "--build", "consumer")
    run("consumer/consumer")
