"""A labeller for tests: a fault of over 0.2 s is unstable. `python tool.py LEDGER PLAN FOLDER`

PLAN is JSON, from the number of a call, or `*`, to how that call misbehaves. The ledger gets a line for each call.
"""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ledger, plan, folder = Path(sys.argv[1]), json.loads(sys.argv[2]), Path(sys.argv[3])
with (folder / "contingencies.csv").open() as file:
    durations = {row["name"]: float(row["duration_s"]) for row in csv.DictReader(file) if row["duration_s"]}
with ledger.open("a") as file:
    print(line := json.dumps({"folder": str(folder), "names": list(durations)}), file=file)
number = ledger.read_text().splitlines().index(line)
rows = [f"{name},{'unstable' if seconds > 0.2 else 'stable'}\n" for name, seconds in durations.items()]


def answer(*rows):
    (folder / "labels.csv").write_text("name,status\n" + "".join(rows))


match "crash" if ledger.with_name("down").exists() else plan.get(str(number), plan.get("*")):
    case "killed":
        answer(rows[0], rows[-1][:-4])
        os.kill(os.getpid(), signal.SIGTERM)
    case "hang":
        answer(rows[0])
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(900)"], start_new_session=True)
        (folder / "pids").write_text(f"{os.getpid()} {child.pid}")
        (folder / "hanging").touch()
        time.sleep(900)
    case "nonsense":
        (folder / "labels.csv").write_bytes(bytes(range(256)))
        (folder / f"{next(iter(durations))}.csv").write_text("time_s,v_pu:1\n0,oops\n")
    case "crash":
        sys.exit("no licence")
    case "poisoned":  # by the case whose name sorts first in the first call
        poison = min(json.loads(ledger.read_text().splitlines()[0])["names"])
        answer(*rows[: [*durations, poison].index(poison)])
        sys.exit(poison in durations)
    case "company":  # notes how many calls run beside it
        (mine := ledger.with_name(f"running-{os.getpid()}")).touch()
        time.sleep(0.4)
        (folder / "company").write_text(str(len(list(ledger.parent.glob("running-*")))))
        mine.unlink()
        answer(*rows)
    case _:
        answer(*rows)
