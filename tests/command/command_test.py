"""Runs the gpumem command as a user would. Usage: command_test.py GPUMEM WATCHED_PROGRAM [CLASS]"""

import json
import lzma
import os
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

GPUMEM, PROGRAM = (str(Path(argument).resolve()) for argument in sys.argv[1:3])
MIB = 1 << 20


def chunk(kind: int, payload: bytes) -> bytes:
    head = struct.pack("<II", kind, len(payload))
    total = 0xCBF29CE484222325
    for (word,) in struct.iter_unpack("<Q", head + payload + bytes(-len(payload) % 8)):
        total = (total ^ word) * 0x100000001B3 % 2**64
        total ^= total >> 32
    return head + struct.pack("<Q", total) + payload


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.trace = self.folder / "run.trace"

    def call(self, *words: str, status: int = 0, **settings: str) -> tuple[str, str]:
        environment = {**os.environ, "GPUMEM_BACKEND": "host"}
        if "fork" in " ".join(words).split():
            # In a forked child, LeakSanitizer can hang on a lock that another thread held.
            environment["ASAN_OPTIONS"] = "detect_leaks=0"
        environment.update({f"GPUMEM_{name.upper()}": value for name, value in settings.items()})
        done = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout, done.stderr

    def record(self, *scenario: str, status: int = 0) -> None:
        self.assertEqual(self.call(PROGRAM, *scenario, status=status, trace="run.trace"), ("", ""))

    def restore(self, name: str) -> None:
        stored = Path(__file__).parent / "traces" / f"{name}.trace.xz"
        self.trace.write_bytes(lzma.decompress(stored.read_bytes()))

    def summary(self, name: str = "run.trace") -> Any:
        return json.loads(self.call(GPUMEM, "report", "--json", name)[0])

    def write_graphs(self) -> None:
        """Six graphs that each reuse 100 MiB of scratch. Then one of them is destroyed."""
        allocate, free, graph_gone = 1, 2, 10
        calls = [
            (kind, 1 << 63 | graph, graph << 32, 100 * MIB * (kind == allocate))
            for graph in range(1, 7)
            for kind in (allocate, free) * 3
        ] + [(graph_gone, 1 << 63 | 1, 0, 0)]
        events = b"".join(
            struct.pack("<5Q3IHBB", 1000 * time, stream, address, size, 0, 1, 0, 0, 0, kind, 0)
            for time, (kind, stream, address, size) in enumerate(calls)
        )
        chunks = [(1, bytes(24) + b"graphs"), (3, events), (4, struct.pack("<Q", 99_000))]
        self.trace.write_bytes(b"\x89GPUMEM\n\1" + bytes(7) + b"".join(chunk(*c) for c in chunks))

    def refusal(self, *words: str) -> str:
        return self.call(GPUMEM, *words, status=1)[1]


class Info(Case):
    def test_lists_devices_and_settings_and_writes_no_trace(self) -> None:
        output, _ = self.call(GPUMEM, "info", "--json", host_devices="2", trace="My.trace")
        facts = json.loads(output)
        self.assertEqual([device["total_bytes"] for device in facts["devices"]], [8192 * MIB] * 2)
        self.assertEqual(facts["settings"]["trace"], "My.trace")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertIn("device 0: gpumem host device 0, 8.0 GiB", self.call(GPUMEM, "info")[0])

    def test_says_what_is_wrong(self) -> None:
        output, _ = self.call(GPUMEM, "info", status=2, debug="maybe")
        self.assertIn('GPUMEM_DEBUG cannot be "maybe"; it takes on or off', output)
        hidden = ("env", "CUDA_VISIBLE_DEVICES=", GPUMEM, "info", "--json")
        output, _ = self.call(*hidden, status=2, backend="cuda")
        self.assertIn("GPUMEM_BACKEND", json.loads(output)["problem"])

    def test_gives_its_version_and_keeps_a_wrong_argument_text(self) -> None:
        self.assertRegex(self.call(GPUMEM, "--version")[0], r"^gpumem \d+\.\d+\.\d+\n$")
        self.assertIn("a?[31mb", self.refusal("info", "a\x1b[31mb"))

    def test_speed_shows_progress_and_rates(self) -> None:
        self.assertRegex(self.call(GPUMEM, "speed")[0], r"\[5/8\] 64.0 MiB .* [\d.]+ GB/s\n")
        self.assertIn("no device 7", self.refusal("speed", "--device", "7"))


class Report(Case):
    def test_finds_the_peak_the_leak_and_the_batch(self) -> None:
        self.record("mapping")
        self.check_report_on_mapping()
        self.assertEqual(len(self.summary()["advice"]), 1)

    def test_a_trace_from_the_first_release_opens_whole(self) -> None:
        self.restore("mapping-1.0.0")
        self.check_report_on_mapping()
        self.assertIn("was reserved though at most 1.1 GiB was live", self.summary()["advice"][1])
        self.assertIn("19 allocations", self.call(GPUMEM, "replay", "run.trace")[0])

    def test_lists_findings_and_a_setting_fails_the_run(self) -> None:
        output, errors = self.call(
            PROGRAM, "buggy", status=9, debug_exit_code="9", trace="run.trace"
        )
        self.assertEqual(output, "done")
        self.assertIn("overrun: 4 bytes changed from offset 400", errors)
        bad_free, overrun = self.summary()["findings"]
        self.assertIn('bad free under "mesh"', bad_free)
        self.assertIn('overrun at offset 400 of a block of 400 bytes under "mesh"', overrun)
        self.assertIn(overrun, self.call(GPUMEM, "report", "run.trace")[0])
        self.assertIn("1 allocation", self.call(GPUMEM, "replay", "run.trace")[0])
        self.call(PROGRAM, "buggy", debug="on")
        self.assertIn("never freed", self.call(PROGRAM, "closed", status=9, debug_exit_code="9")[1])
        self.call(PROGRAM, "churn", debug_exit_code="9")

    def test_its_advice_on_pending_memory_works(self) -> None:
        self.call(PROGRAM, "pending", trace="run.trace", pending_limit="none")
        self.assertIn("lower pending_limit", self.summary()["advice"][0])
        self.call(PROGRAM, "pending", trace="lower.trace", pending_limit="64MiB")
        self.assertLessEqual(
            self.summary("lower.trace")["pools"][0]["peak_reserved_bytes"], 128 * MIB
        )

    def test_shows_regions_and_their_moves(self) -> None:
        self.record("regions")
        self.check_report_on_regions()

    def test_a_trace_with_regions_from_the_second_release_opens_whole(self) -> None:
        self.restore("regions-1.1.0")
        self.check_report_on_regions()
        self.assertIn("Of 6 regions", self.call(GPUMEM, "replay", "run.trace")[0])

    def check_report_on_regions(self) -> None:
        summary = self.summary()
        device, pinned = summary["pools"]
        self.assertEqual(device["peak_live_bytes"], 24 * MIB)
        self.assertEqual(device["peak_reserved_bytes"], 8 * MIB)
        self.assertEqual(max(device["timeline"]["evicted"]), 20 * MIB)
        self.assertEqual(pinned["at_peak"], [{"label": "submap", "bytes": 20 * MIB, "blocks": 5}])
        self.assertIn(
            "submap: 6 regions, 7 acquires; 5 evictions copied 20.0 MiB, 1 return copied 4.0 MiB",
            self.call(GPUMEM, "report", "run.trace")[0],
        )

    def test_shows_what_graphs_hold(self) -> None:
        self.write_graphs()
        (pool,) = self.summary()["pools"]
        self.assertEqual(pool["peak_graph_bytes"], 600 * MIB)
        self.assertEqual(pool["timeline"]["in_graphs"][-1], 500 * MIB)

    def check_report_on_mapping(self) -> None:
        summary = self.summary()
        self.assertTrue(summary["complete"])
        (pool,) = summary["pools"]
        self.assertEqual(pool["peak_live_bytes"], 1148 * MIB)
        self.assertEqual(
            [(holder["label"], holder["bytes"] // MIB) for holder in pool["at_peak"]],
            [("solver scratch", 600), ("voxel map", 300), ("keyframes", 240), ("camera image", 8)],
        )
        self.assertEqual(pool["at_end"], [{"label": "keyframes", "bytes": 240 * MIB, "blocks": 6}])
        bands = [band["bytes"] for band in pool["timeline"]["live"]]
        live = [sum(part) for part in zip(*bands, strict=True)]
        self.assertEqual(max(live), 1148 * MIB)
        self.assertEqual(max(pool["timeline"]["reserved"]), pool["peak_reserved_bytes"])
        self.assertEqual([group["calls"] for group in summary["copies"]], [4000, 6, 6, 6])
        self.assertRegex(summary["advice"][0], r'^[\d,]+ small copies .* "poses" .* batch')
        output, _ = self.call(GPUMEM, "report", "run.trace")
        self.assertRegex(output, r"never freed\n +240.0 MiB +6 blocks  keyframes")

    def test_advises_against_waiting_frees_and_trimming(self) -> None:
        self.record("churn")
        advice = self.summary()["advice"]
        self.assertIn("30 calls of gpumem_free_sync", advice[0])
        self.assertIn("60.0 MiB was taken from the driver though at most 2.0 MiB", advice[1])

    def test_a_label_is_text_in_every_form(self) -> None:
        label = '</script><!--<img src=x onerror="alert(1)"> \\ é'
        self.record("mapping", label + "\x1b")
        output, _ = self.call(GPUMEM, "report", "run.trace", "--chrome", "events.json")
        self.assertIn(label + "?\n", output)
        page = (self.folder / "run.trace.html").read_text(encoding="utf-8")
        self.assertNotIn("<img", page)
        embedded = page.split('type="application/json">')[1].split("</script>")[0]
        self.assertEqual(json.loads(embedded), self.summary())
        events = json.loads((self.folder / "events.json").read_bytes())["traceEvents"]
        self.assertIn(label + "?", [event["args"].get("label") for event in events])
        live = [event["args"]["bytes"] for event in events if event["name"] == "device 0 live"]
        self.assertEqual(max(live), 1148 * MIB)

    def test_processes_get_a_file_each(self) -> None:
        self.call("sh", "-c", '"$0" fork & "$0" fork & "$0" fork; wait', PROGRAM, trace="run.trace")
        summaries = [self.summary(path.name) for path in self.folder.iterdir()]
        self.assertEqual(len({summary["pid"] for summary in summaries}), 3)
        for summary in summaries:
            self.assertTrue(summary["complete"])
            self.assertEqual(summary["pools"][0]["allocations"], 1)
        self.record("fork")
        self.assertIn("another process wrote run.trace.", self.summary()["notes"][0])

    def test_refuses_to_write_over_the_trace_or_nowhere(self) -> None:
        self.record("fork")
        self.assertIn("is a trace", self.refusal("report", "run.trace", "--html", "./run.trace"))
        (self.folder / "other").write_bytes(self.trace.read_bytes())
        self.assertIn("other is a trace", self.refusal("report", "--chrome", "other", "run.trace"))
        self.assertIn("both", self.refusal("report", "run.trace", "--html", "x", "--chrome", "./x"))
        self.assertIn("no/page: No such", self.refusal("report", "run.trace", "--html", "no/page"))


class BadTraces(Case):
    def test_a_killed_program_leaves_a_trace_that_opens(self) -> None:
        self.record("crash", status=-signal.SIGKILL)
        summary = self.summary()
        self.assertIn("cut short", summary["notes"][0])
        self.assertEqual(summary["pools"][0]["at_end"][0]["label"], "before the crash")
        self.assertIn("1 allocation found no room", summary["advice"][0])

    def test_a_program_runs_when_its_trace_cannot_be_made(self) -> None:
        _, errors = self.call(PROGRAM, "fork", trace="absent/run.trace")
        self.assertIn("absent/run.trace: No such file or directory; going on", errors)

    def test_a_closed_output_is_not_replaced_by_the_trace(self) -> None:
        self.record("closed")
        self.assertTrue(self.summary()["complete"])

    def test_any_beginning_opens(self) -> None:
        self.record("fork")
        whole = self.trace.read_bytes()
        for length in (1, 15, 16, 40, len(whole) // 2, len(whole) - 1):
            self.trace.write_bytes(whole[:length])
            self.assertFalse(self.summary()["complete"], length)

    def test_refusals_name_the_place_and_the_cause(self) -> None:
        self.record("fork")
        whole = self.trace.read_bytes()
        for content, words in (
            (b"", "at byte 0: the file is empty"),
            (b'{"traceEvents": []}', "at byte 0: this is not a gpumem trace"),
            (whole[:8] + b"\2" + whole[9:], "at byte 8: the format is version 2"),
            (whole[:60] + b"!" + whole[61:], "at byte 16: damaged: a chunk fails its checksum"),
            (whole[:23] + b"\1" + whole[24:], "passes the limit of 65536"),
            (whole[:21] + b"\x7f" + whole[22:], "at byte 16: damaged: a chunk's size runs past"),
            (whole + whole, f"at byte {len(whole)}: damaged: data follows the end"),
        ):
            self.trace.write_bytes(content)
            for command in ("report", "replay"):
                self.assertIn(words, self.refusal(command, "run.trace"))
        self.assertIn("absent: No such file", self.refusal("report", "absent"))
        self.assertIn("not a regular file", self.refusal("report", "."))


class Replay(Case):
    def test_answers_whether_it_would_fit(self) -> None:
        self.record("mapping")
        replay = (GPUMEM, "replay", "run.trace", "--limit")
        output, _ = self.call(*replay, "1148 MiB", backend="cuda")
        self.assertIn("Fits in 1148 MiB: 19 allocations", output)
        output, _ = self.call(*replay, "1146m", status=2)
        self.assertRegex(output, r'Does not fit in 1146m: 1 of 19 .* under "keyframes": no room')
        self.assertIn('cached, limit 1.1 GiB; the largest holders are "solver scratch"', output)
        self.assertIn("peak 1.1 GiB live", self.call(*replay[:3])[0])
        self.assertIn("takes a size", self.refusal(*replay[1:], "50%"))
        self.assertIn('cannot be "1,5g"', self.refusal(*replay[1:], "1,5g"))
        self.record("fork")
        self.assertIn("A later run", self.call(*replay[:3])[0])

    def test_counts_older_memory_and_failed_requests(self) -> None:
        self.call(PROGRAM, "late", "run.trace")
        replay = (GPUMEM, "replay", "run.trace", "--limit")
        output, _ = self.call(*replay, "1000MiB", status=2)
        self.assertIn("600.0 MiB was reserved before the trace began", output)
        self.assertIn("no room for 500.0 MiB", output)
        self.assertIn("Fits in 1100MiB", self.call(*replay, "1100MiB")[0])
        summary = self.summary()
        self.assertIn("before the trace began", summary["notes"][0])
        self.assertNotIn("was reserved though", " ".join(summary["advice"]))

    def test_evicts_regions_to_fit(self) -> None:
        self.record("regions")
        replay = (GPUMEM, "replay", "run.trace", "--limit")
        self.assertIn("up to 0 B was off", self.call(*replay[:3])[0])
        output, _ = self.call(*replay, "4MiB")
        self.assertIn("Of 6 regions, up to 20.0 MiB was off the device.\nFits in 4MiB", output)
        self.assertIn('under "submap": no room', self.call(*replay, "2MiB", status=2)[0])

    def test_counts_what_graphs_hold(self) -> None:
        self.write_graphs()
        replay = (GPUMEM, "replay", "run.trace", "--limit")
        self.assertIn("Graphs held up to 600.0 MiB", self.call(*replay, "600MiB")[0])
        self.assertIn('"(held by graphs)" 500.0 MiB', self.call(*replay, "590MiB", status=2)[0])

    def test_trims_as_the_program_did(self) -> None:
        self.record("growing")
        self.assertIn("peak 512.0 MiB reserved", self.call(GPUMEM, "replay", "run.trace")[0])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
