"""Runs that last until they settle, against runs of 20 s, through `dsa simulate`.

python -m benchmarks.settling FOLDER GRID [OPTION ...]
"""

import sys

import pandas as pd

from jobs.cli import main


def compare(folder: str, *arguments: str) -> None:
    tables = []
    for name, length in (("settled", []), ("whole", ["--duration", "20"])):
        out = f"{folder}/{name}"
        if main(["simulate", *arguments, *length, "--out", out]):
            sys.exit(1)
        tables.append(pd.read_parquet(out, columns=["case_id", "status", "secure", "run_s", "separation_s"]))
    settled, whole = (table.set_index("case_id").sort_index() for table in tables)
    separated, stable = whole.status == "unstable", settled.status == "stable"
    print(
        f"{len(whole)} cases, {separated.sum()} separate, {(whole.separation_s > 5).sum()} after 5 s, "
        f"{(separated & stable).sum()} of them labelled stable; "
        f"{(settled.secure & ~whole.secure).sum()} of {settled.secure.sum()} secure are not so at 20 s; "
        f"a stable run lasts {settled.run_s[stable].median():.1f} s in the median"
    )


if __name__ == "__main__":
    compare(*sys.argv[1:])
