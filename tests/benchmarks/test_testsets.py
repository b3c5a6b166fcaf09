import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.child import Killed
from benchmarks.testsets import Answer, Reference, Score, main, mean_seconds
from benchmarks.worker import Worker
from tests.formats.samples import FIXED_MPS

REFERENCE = Reference("p", Path("p.mps"), "optimal", 100.0, 1e-3)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Answer("optimal", 100.00109, 1.0), "solved"),
        (Answer("optimal", 100.00111, 1.0), "WRONG"),
        (Answer("optimal", float("nan"), 1.0), "WRONG"),
        (Answer("infeasible", None, 1.0), "WRONG"),
        (Answer("inaccurate", 100.0, 1.0), "missed"),
        (Answer("optimal", 100.0, 21.0), "late"),
    ],
)
def test_verdicts(answer, verdict):
    assert Score(REFERENCE, answer, 20.0).verdict == verdict


def test_a_miss_costs_the_time_limit():
    scores = [Score(REFERENCE, Answer(status, 100.0, 0.9), 15.9) for status in ("optimal", "limit")]
    assert mean_seconds(scores) == pytest.approx(3.9)


def test_the_worker_outlives_its_child():
    with closing(Worker(gigabytes=2)) as worker:
        with pytest.raises(MemoryError):
            worker.call(bytearray, 3 * 2**30)
        worker.call(signal.setitimer, signal.ITIMER_REAL, 0.2)
        with pytest.raises(Killed):
            worker.call(time.sleep, 60)
        assert worker.call(abs, -1) == 1


def test_a_folder_is_scored(tmp_path, capsys):
    (tmp_path / "p.mps").write_text(FIXED_MPS)
    (tmp_path / "reference.csv").write_text(
        "name,file,status,objective,abs_tol\nright,p.mps,optimal,10,0\nother,p.mps,infeasible,,\n"
    )
    main([str(tmp_path), "--solvers", "clarabel"])
    assert "| clarabel | 1 of 2 | 1 |" in capsys.readouterr().out
