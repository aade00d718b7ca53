"""Groups of several processes on this host."""

import json
import os
import subprocess
import tempfile
import unittest

from launch import BIN, assert_same_losses, mpirun, run, train

TESTS = [BIN / "frit-tests", "--warn", "NoTests"]
HOST = BIN.parent / "tests/distributed/frit-mpi-host"
WORLD = "MPI_COMM_WORLD on cpu:0"


class Training(unittest.TestCase):
    def test_any_number_of_ranks_reaches_the_same_loss(self):
        alone = train()
        self.assertEqual(alone["ranks"], 1)
        self.assertLess(alone["final_loss"], alone["first_loss"] / 4)
        assert_same_losses(train("--devices", 4), 4, alone)
        assert_same_losses(train("--devices", 7), 7, alone)  # The batch does not split evenly.
        assert_same_losses(train(launcher=mpirun(2)), 2, alone)

    def test_one_process_does_not_load_mpi(self):
        for launcher, is_loaded in (((), False), (mpirun(1), True)):
            traced = f"LD_DEBUG=files {BIN / 'frit-data-parallel'} --steps 1 2>&1"
            self.assertEqual("libmpi.so" in run(*launcher, "sh", "-c", traced), is_loaded)


class Collectives(unittest.TestCase):
    def test_three_ranks(self):
        self.assertEqual(run(*mpirun(3), *TESTS, "[collectives]").count("All tests passed"), 3)

    def test_the_benchmark_checks_its_sums_and_counts_calls(self):
        arguments = ["collectives", "--small", "--json", "--seconds", 0, "--warmup", 0, "--iterations", 2]
        report = json.loads(run(*mpirun(2), BIN / "frit-bench", *arguments))
        self.assertEqual([(row["ranks"], row["calls"]) for row in report["all_reduce"]], [(2, 1), (2, 1)])

    def test_a_host_program_may_own_mpi(self):
        output = run(*mpirun(2), HOST)
        self.assertEqual(output.count("sum 3, max 2"), 2)
        self.assertIn(f"all_reduce in the group {WORLD}: MPI_Finalize has been called", output)
        self.assertIn("MPI_THREAD_MULTIPLE", run(*mpirun(1), HOST, "single", succeeds=False))

    def test_an_exit_runs_what_is_queued(self):
        run(*mpirun(2), *TESTS, "rank 1 leaves without waiting for its collective")


class BadRanks(unittest.TestCase):
    def test_the_survivor_of_a_stopped_rank_reports_a_timeout(self):
        output = run(*mpirun(2), *TESTS, "rank 1 is stopped between collectives", succeeds=False)
        self.assertIn(f"error: all_reduce in the group {WORLD}: timed out after 0.5 s", output)
        output = run(*mpirun(2), *TESTS, "rank 1 is stopped while data moves", succeeds=False)
        self.assertIn(f"error: all_reduce in the group {WORLD}: timed out after 2 s", output)

    def test_set_up_without_a_rank_times_out(self):
        command = [*mpirun(1), *TESTS, "a rank never sets up", ":", "-n", 1, "sleep", 600]
        output = run(*command, succeeds=False, FRIT_COLLECTIVE_TIMEOUT="1")
        self.assertIn(f"error: cannot set up the group {WORLD}: timed out after 1 s", output)

    def test_ranks_that_disagree_both_hear_of_it(self):
        self.assertEqual(
            run(*mpirun(2), *TESTS, "the processes disagree on a shape").count("All tests passed"), 2
        )


@unittest.skipUnless(os.environ.get("FRIT_SIMULATOR"), "there is no simulated CUDA driver")
class SimulatedGpus(unittest.TestCase):
    def setUp(self):
        self.simulator = {"LD_LIBRARY_PATH": os.environ["FRIT_SIMULATOR"]}

    def test_mpi_sets_nccl_up(self):
        on_gpus = train("--device", "cuda", "--steps", 2, launcher=mpirun(2), **self.simulator)
        assert_same_losses(on_gpus, 2, train("--steps", 2))

    def test_nccl_is_aborted_at_the_deadline(self):
        tests = [*TESTS, "--device", "cuda"]
        output = run(*tests, "the other NCCL rank never sets up", succeeds=False, **self.simulator)
        self.assertIn("error: cannot set up the group NCCL[2] on cuda:0: timed out after 0.2 s", output)
        command = [*tests, "rank 1 is stopped between collectives"]
        with tempfile.TemporaryDirectory() as folder:

            def of_rank(rank):
                meeting = {
                    "FRIT_TEST_NCCL_RANK": rank,
                    "NCCL_HOSTID": rank,
                    "FRIT_TEST_NCCL_ID": f"{folder}/id",
                }
                return meeting | self.simulator

            with subprocess.Popen(command, env=os.environ | of_rank("1")) as stopped:
                try:
                    output = run(*command, succeeds=False, **of_rank("0"))
                finally:
                    stopped.kill()
        self.assertIn("timed out after 0.5 s waiting for the other ranks in ncclAllGather", output)

    def test_ranks_that_mpi_started_wait_for_each_other_on_the_host(self):
        each = [*TESTS, "rank 1 is stopped between collectives", "--device"]
        command = [*mpirun(1), *each, "cuda:0", ":", "-n", 1, *each, "cuda:1"]
        output = run(*command, succeeds=False, **self.simulator)
        self.assertIn("timed out after 0.5 s waiting for the other ranks in MPI_Iallgather", output)

    def test_ranks_that_share_a_card_use_mpi(self):
        on_one_card = train("--device", "cuda:0", "--steps", 2, launcher=mpirun(2), **self.simulator)
        assert_same_losses(on_one_card, 2, train("--steps", 2))

    def test_nccl_is_refused_if_it_cannot_be_aborted(self):
        command = [*TESTS, "--device", "cuda", "the other NCCL rank never sets up"]
        output = run(*command, succeeds=False, NCCL_COMM_BLOCKING="1", **self.simulator)
        self.assertIn("NCCL[2] on cuda:0: with NCCL_COMM_BLOCKING=1", output)


class SimulatedXpus(unittest.TestCase):
    def test_mpi_carries_the_collectives_of_an_xpu_and_a_cpu(self):
        on_xpu = os.environ.get("FRIT_ON_XPU")
        if not on_xpu or subprocess.run([on_xpu, "true"], capture_output=True).returncode:
            self.skipTest("there is no Level Zero test driver")
        first = [on_xpu, *TESTS, "--device", "xpu", "[collectives]"]
        output = run(*mpirun(1), *first, ":", "-n", 1, *TESTS, "[collectives]")
        self.assertEqual(output.count("All tests passed"), 2)
