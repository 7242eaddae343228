"""Every contender gets the same adapter and its best path, and says which it used. Arguments: hetbench, and unittest's.

Providers runs anywhere, on stand-ins. SoftRoce needs the devices that ci/test-rdma makes in its guest.
"""

import json
import os
import sys
import unittest
import unittest.mock
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, SCHEMA, HetbenchTest  # noqa: E402

Cases = dict[tuple[str, str], dict[str, Any]]


class AdapterTest(HetbenchTest):
    table = ""

    def run_with(self, words: str, *more: str, stand_in: str = "", code: int = 0, **settings: str) -> Cases:
        """The cases, by suite and contender."""
        if stand_in:
            settings |= {"LD_PRELOAD": str(HETBENCH.parents[1] / f"tests/libstand_in_{stand_in}.so")}
        self.out.unlink(missing_ok=True)
        with unittest.mock.patch.dict(os.environ, settings, STAND_IN_LOG=str(self.folder / "log")):
            usual = ["--size", "8", "--wait", "adaptive", "--time", "100ms", "--out", str(self.out)]
            self.table = self.hetbench("run", *usual, *words.split(), *more, code=code).stdout
        results = json.loads(self.out.read_text())
        jsonschema.validate(results, SCHEMA)
        return {(case["suite"], case["via"]): case for case in results["cases"] if case["via"] != "floor/shm"}

    def logged(self, *starts: str) -> set[str]:
        return {line for line in (self.folder / "log").read_text().splitlines() if line.startswith(starts)}

    def assert_all_ok(self, cases: Cases) -> None:
        self.assertEqual({case["status"] for case in cases.values()}, {"ok"}, self.table)

    def two_hosts(self, script: str = "") -> list[str]:
        """Both are this one. The launcher runs `script` first, with the host's name in $0."""
        return ["--hosts", "a,b", "--launcher", f"sh -c '{script}\nexec \"$@\"' {{host}}"]


class Providers(AdapterTest):
    def test_the_baseline_writes_where_reads_are_not_ordered_and_closes_its_memory_first(self) -> None:
        cases = self.run_with("--suite write --via libfabric/cxi", stand_in="providers", STAND_IN_VERSION="22")
        self.assert_all_ok(cases)
        self.assertEqual(self.logged("write", "endpoint", "API"), {"write made", "endpoint closed", "API 1.18"})

    def test_workers_in_separate_steps_share_the_slingshot_network_of_their_job(self) -> None:
        words = "--suite latency --via libfabric/cxi,hetcomm/ofi-cxi"
        self.assert_all_ok(self.run_with(words, *self.two_hosts("export SLINGSHOT_VNIS=$$,4530"), stand_in="providers"))
        self.assertEqual(self.logged("networks"), {"networks 4530"})
        for case in self.run_with(words, *self.two_hosts("export SLINGSHOT_VNIS=$$"), stand_in="providers", code=1).values():
            self.assertIn("--network=job_vni", case["reason"])


class SoftRoce(AdapterTest):
    def test_all_get_the_adapter_that_is_named_and_mpi_reaches_it(self) -> None:
        cases = self.run_with("--suite write --via hetcomm/verbs,mpi/verbs,ucx/verbs --rdma-device spare")
        self.assert_all_ok(cases)
        for case in cases.values():
            self.assertEqual(case["adapters"], ["spare", "spare"])
            self.assertFalse([warning for warning in case["warnings"] if "different" in warning])
        self.assertRegex(self.table, r"mpi/verbs +ucx over rc_verbs, with osc ucx +spare\n")
        self.assertRegex(self.table, r"ucx/verbs +rc_verbs +spare\n")

    def test_between_hosts_all_take_the_adapter_that_has_their_address(self) -> None:
        words = "--suite latency --via hetcomm/verbs,verbs/rc,mpi/auto,ucx/auto --interface hetcomm-spare"
        cases = self.run_with(words, *self.two_hosts())
        self.assert_all_ok(cases)
        self.assertEqual([case["adapters"] for case in cases.values()], [["spare", "spare"]] * 4, self.table)

    def test_different_adapters_are_warned_of(self) -> None:
        self.run_with("--suite latency --via verbs/rc,libfabric/verbs@rxe0 --rdma-device spare")
        self.assertIn("contenders used different RDMA adapters, rxe0 and spare", self.table)

    def test_the_raw_baseline_suits_a_virtual_function_without_atomics_or_uc(self) -> None:
        cases = self.run_with(
            "--suite write,atomic --via verbs/rc,verbs/uc,hetcomm/verbs-uc --rdma-device rxe0:sl=3:tclass=106:pkey=3",
            stand_in="adapter", code=1, STAND_IN_VIRTUAL_FUNCTION="1", STAND_IN_LACKS_ATOMICS="1", STAND_IN_LACKS_UC="rxe0",
            STAND_IN_INLINE="96", STAND_IN_PARTITIONS="1")
        self.assertEqual(cases["write", "verbs/rc"]["status"], "ok", self.table)
        self.assertEqual(cases["atomic", "verbs/rc"]["reason"], "the RDMA adapter has no atomics")
        for via in ("verbs/uc", "hetcomm/verbs-uc"):
            self.assertIn("rxe0 has no unreliable connections", cases["write", via]["reason"])
        self.assertEqual(self.logged("inline", "sl", "pkey", "relaxed", "strict"),
                         {"inline 96", "sl 3 tclass 106", "pkey_index 3", "relaxed"})


if __name__ == "__main__":
    unittest.main()
