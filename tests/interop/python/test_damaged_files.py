"""Damaged safetensors files, which are refused before PyTorch is even imported."""

import json

import pytest

import gpumem


def file_of(header, data_bytes=4):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(data_bytes)


def tensor(**changes):
    return {"dtype": "F32", "shape": [1], "data_offsets": [0, 4], **changes}


DAMAGED = {
    "too few": [b"", b"1234567"],
    "header claims": [b"\xff" * 16, file_of({"a": tensor()})[:20], b"version https://git-lfs"],
    "not JSON": [file_of(b"{"), file_of(b'{"\xff": 1}'), file_of(b"[" * 100_000)],
    "not a JSON object": [file_of([]), file_of({"a": 3})],
    "unknown dtype": [file_of({"a": tensor(dtype=dtype)}) for dtype in ("f32", [], None)],
    "no valid shape": [
        *(file_of({"a": tensor(shape=shape)}) for shape in ([-1], [1.0], [True], 1, [1 << 63, 0])),
        file_of({"a": tensor(data_offsets=[0])}),
    ],
    "not what its shape": [
        file_of({"a": tensor(data_offsets=[4, 0])}),
        file_of({"a": tensor(shape=[1 << 62] * 100_000)}),
        file_of({"a": tensor(dtype="F4", shape=[7])}),
    ],
    "outside the file": [
        file_of({"a": tensor()}, 3),
        file_of({"a": tensor(shape=[1 << 40], data_offsets=[0, 4 << 40])}),
    ],
    "overlaps": [
        file_of({"a": tensor(), "b": tensor()}),
        file_of({"a": tensor(data_offsets=[4, 8])}, 8),
    ],
    "belong to no tensor": [file_of({"a": tensor()}, 5)],
}


@pytest.mark.parametrize("words", DAMAGED)
def test_the_cause_and_the_file_are_named(tmp_path, words):
    for contents in DAMAGED[words]:
        (tmp_path / "model").write_bytes(contents)
        with pytest.raises(ValueError, match=f"model: .*{words}"):
            gpumem.load_safetensors(tmp_path / "model")


def test_a_header_beyond_the_formats_limit_is_not_read(tmp_path):
    with open(tmp_path / "model", "wb") as file:
        file.write((1 << 32).to_bytes(8, "little"))
        file.truncate(1 << 33)
    with pytest.raises(ValueError, match="allows 100000000"):
        gpumem.load_safetensors(tmp_path / "model")
