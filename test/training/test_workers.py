import os
import subprocess
import sys

import pytest
from support.learning import OFFICE_MAP, assert_same_model, short_bag

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.training.learn import learn
from hpomdp_localizer.training.workers import workers

ROUNDING = 1e-3  # a kernel that a worker loads rounds differently from one just compiled


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    return [short_bag(folder / f"robot_{seed}", seed) for seed in range(3)]


@pytest.fixture(scope="module")
def alone(bags):
    return learn(bags, OFFICE_MAP, bags[0].with_name("alone.npz")).out


def test_several_processes_give_the_same_model_as_one(bags, alone, tmp_path):
    with workers(jobs=2) as executor:
        outcome = learn(bags, OFFICE_MAP, tmp_path / "model.npz", executor=executor)
    assert_same_model(outcome.out, alone, ROUNDING)


def test_a_dask_cluster_gives_the_same_model(bags, alone, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, scheduler_kwargs={"dashboard": False}, **loopback
    ) as cluster:
        with workers(dask=cluster.scheduler_address) as executor:
            outcome = learn(bags, OFFICE_MAP, tmp_path / "model.npz", executor=executor)
        assert cluster.scheduler.n_tasks > len(bags)
    assert_same_model(outcome.out, alone, ROUNDING)


def test_a_script_with_no_main_guard_is_told_so_and_python_c_needs_none(tmp_path):
    code = (
        "from hpomdp_localizer.training.workers import workers\n"
        "with workers(jobs=2) as executor: print(executor.submit(abs, -7).result())"
    )
    (script := tmp_path / "script.py").write_text(code)
    inline, unguarded = (
        subprocess.run([sys.executable, *how], capture_output=True, text=True, check=False)
        for how in (["-c", code], [script])
    )
    assert inline.stdout == "7\n"
    assert unguarded.returncode and "a script must start workers under" in unguarded.stderr


def test_a_worker_that_dies_is_one_line():
    with pytest.raises(HpomdpError, match="a worker died"), workers(jobs=2) as executor:
        executor.submit(os._exit, 1).result()
