"""Writes a store that every later version must open: python -m tests.released_stores.write NEW_FOLDER

One study is finished and amended, one is frozen with its token still to be used, and others vary the tables.
The data are simulated. A folder, once committed, is never changed.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from studies import examples
from studies.record import packing
from tests.support import Workspace, cohort


def write(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        here, results = Workspace(Path(scratch)), {}

        def freeze_and_release(study):
            here.ask("design", study)
            receipt = here.ask("freeze", study)["receipt_file"]
            here.ask("release", receipt, "--key", "custodian.key", "-o", folder / f"{study}.token.json")
            shutil.copy(receipt, folder)

        def analyze(study):
            found = here.ask("analyze", study, "--release", folder / f"{study}.token.json")["results"]
            results[study] = {name: [one["estimate"], one["prespecified"]] for name, one in found.items()}

        here.ask("register", here.write(cohort(300), design__adjust={"method": "none"}), "--key", "custodian.key")
        here.ask("run", "trial.yaml", expect=3)
        here.ask("design", here.edit(trial__eligibility=[{"where": "age > 40"}]))
        freeze_and_release("trial")
        analyze("trial")
        analyses = [{"name": "primary", "estimator": "difference"}, {"name": "added", "estimator": "aipw"}]
        here.edit(trial__eligibility=[{"where": "age > 40"}], analyses=analyses)
        here.ask("amend", "trial.yaml", "--reason", "A doubly robust check")
        freeze_and_release("trial")
        analyze("trial")

        matched = {"adjust": {"method": "nearest", "caliper": 0.2}, "gates": {"waive": {"max_smd": "A small sample"}}}
        binary = {"trial__outcomes": [{"column": "event", "type": "binary"}], "trial__estimand": "ATT"}
        matched["search"] = [{"name": "wide"}, {"name": "narrow", "adjust": {"method": "nearest", "caliper": 0.02}}]
        dag = "dag { {age smoker site} -> {drug event}; drug -> event }"
        here.ask("register", here.edit(study="sealed", design=matched, dag=dag, **binary), "--key", "custodian.key")
        here.ask("rehearse", "sealed", "--runs", 10)
        freeze_and_release("sealed")
        # The examples bring a panel and an outside sample. The last study has negative controls and packed flags.
        packing.FEWEST_FLAG_CELLS = 0
        flags = {f"flag{k}": np.random.default_rng(k).integers(2, size=300, dtype=np.int8) for k in range(8)}
        outcomes = [{"column": "score", "type": "continuous"}, {"column": "income", "type": "continuous"}]
        outcomes[1]["role"] = "negative_control"
        settings = {"data__source": "other.parquet", "data__keep": list(flags), "trial__outcomes": outcomes}
        settings["design__gates"] = {"max_smd": 0.5}
        protocols = {
            "packed": here.write(cohort(300, 1).with_columns(**flags), "packed.yaml", study="packed", **settings)
        }
        for name in ("staggered", "selection"):
            protocols[name] = shutil.copytree(Path(examples.__file__).parent / name, Path(name)) / f"{name}.yaml"
        for study, protocol in protocols.items():
            here.ask("register", protocol, "--key", "custodian.key")
            freeze_and_release(study)
            analyze(study)
        (folder / "store.duckdb.gz").write_bytes(gzip.compress(here.store.read_bytes()))
        analyze("sealed")
        (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
