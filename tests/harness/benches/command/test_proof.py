"""An exported variable stands for the loop: $LOOP is `stock`, or the name of a way to be wrong."""

import pytest

from dropbench.errors import CellError
from dropbench.harness.benches.command.bench import CommandBench
from dropbench.harness.benches.command.method import Circumstances, Method
from dropbench.harness.benches.command.proof import Prover

USUAL = Circumstances(wants_turns=True, has_prepare=False, has_copies=False, free_bytes=1 << 30)
IN_SEQUENCE = Method(False, 0, False, "wall", 1, "")


@pytest.fixture
def prove(apart, arm):
    def require_called(one):
        if one.exports["LOOP"] == "absent":
            raise CellError("not called", "")

    def prove(command, loops, ignore_failure=False):
        prover = Prover(apart, USUAL, ignore_failure=ignore_failure)
        stock, *arms = (arm(command, exports={"LOOP": loop}) for loop in ("stock", "stock", *loops))
        prover.prove_loops(dict(enumerate(arms)), stock, prover.watch(stock), arms[0], require_called)
        return prover, dict(enumerate(arms))

    return prove


def statuses(errors):
    return {cell: error.status for cell, error in errors.items() if isinstance(error, CellError)}


def test_a_loop_must_be_called_and_end_as_the_stock_run_does(prove):
    command = "case $LOOP in quits) exit 0;; garbles) echo 1;; warns) echo oh >&2;; esac; echo 42; exit 1"
    prover, _ = prove(command, ["right", "absent", "quits", "garbles", "warns"], ignore_failure=True)
    assert statuses(prover.failures) == {2: "not called", 3: "error", 4: "wrong output", 5: "wrong output"}
    assert "status 0, where the stock run's was 1" in prover.failures[3].detail


def test_only_a_stream_that_stock_runs_agree_on_is_compared(prove):
    prover, _ = prove("date +%N; [ $LOOP != warns ] || echo oh >&2", ["right", "warns"])
    assert (list(prover.printed), statuses(prover.failures)) == (["stderr"], {2: "wrong output"})


def test_stock_runs_that_agree_by_chance_blame_no_loop(prove):
    prover, _ = prove("echo >> runs; [ $(wc -l < runs) -le 2 ] || echo a new day", ["right"])
    assert (list(prover.printed), prover.failures) == (["stderr"], {})


def test_a_loop_may_change_a_timing_that_the_command_prints(prove):
    prover, _ = prove("[ $LOOP = stock ] && echo 'Built A (1.2s)' || echo 'Built A (980ms)'", ["faster"])
    assert prover.failures == {}


def test_each_timed_run_is_checked_but_a_change_in_the_stock_output_blames_no_loop(prove, apart):
    prover, arms = prove("[ ! -e $LOOP ] || echo changed", ["flaky", "right"])
    bench = CommandBench(arms, IN_SEQUENCE, prover.expected([0]))
    (arms[0].folder / "flaky").touch()
    assert statuses(apart.call(bench.round, [2, 0, 1])) == {1: "wrong output"}
    (arms[0].folder / "stock").touch()
    assert statuses(apart.call(bench.round, [2, 0, 1])) == {}


@pytest.mark.needs("valgrind")
def test_callgrind_counts_the_processes_that_a_command_starts(apart, arm):
    prover = Prover(apart, USUAL, ignore_failure=False)
    arms = {last: arm(f"seq 0.5 {last} | cat") for last in (1, 2000)}
    prover.prove_commands(arms, lambda _: None)
    prover.count_instructions(arms)
    assert prover.counts[2000]["instructions"] > prover.counts[1]["instructions"] + 2000 * 100
