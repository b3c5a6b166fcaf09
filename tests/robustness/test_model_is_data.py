"""Nothing in a model or its data is run, fetched or unpickled."""

import subprocess
import sys
from fractions import Fraction

import numpy as np

WATCHED_RUN = """
import sys
from cvxlite.cli import main
def watch(event, details):
    is_code = event == "compile" and "planted" in str(details[0])
    is_pickle = event == "pickle.find_class" and details[1] == "Fraction"
    if is_code or is_pickle or event in ("os.system", "socket.connect", "urllib.Request"):
        print("FORBIDDEN", event)
sys.addaudithook(watch)
main()
"""


def test_names_and_files_are_never_code(tmp_path):
    (tmp_path / "t.csv").write_text("y,print('planted')\n1,planted()\n2,other\n4,other\n")
    np.savez(tmp_path / "extra.npz", w=[2.0], planted_object=np.array([Fraction(1, 2)]))
    # Only the symbolic prover shows this loss convex.
    (tmp_path / "model.cvx").write_text(
        'data t = "t.csv"\nvar planted[]\ndef planted_loss(r) = r^4 - r^3 + r^2\n'
        """minimize sum(w) * sum(planted_loss(planted * t["print('planted')"] - t.y))"""
    )
    words = [sys.executable, "-c", WATCHED_RUN, "check", "model.cvx", "--data", "extra.npz", "--html", "page.html"]
    run = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "FORBIDDEN" in run.stdout) == (0, False)
