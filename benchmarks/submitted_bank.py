"""The source bank through `ray job submit`, on three nodes that write to S3.

python -m benchmarks.submitted_bank [bare | working-dir]
"""

import sys

from dsa.workflows.bank import Bank
from tests.servers import ray_cluster, s3_server

SCRIPT = "jobs/build_source_bank.py"
SMALL = ["--bank-scale", "0.2", "--variants", "4", "--epochs", "1"]
FORMS = {
    "bare": [SCRIPT],
    "working-dir": ["--working-dir", ".", "--", "python", SCRIPT, "--out", "source-bank", *SMALL],
}

if __name__ == "__main__":
    with s3_server() as s3, ray_cluster(DSA_STORAGE=s3.url) as cluster:
        done = cluster.submit(*FORMS[sys.argv[1] if sys.argv[1:] else "bare"])
        print(done.stdout)
        done.check_returncode()
        print([source.name for source in Bank(f"{s3.url}/source-bank").sources])
