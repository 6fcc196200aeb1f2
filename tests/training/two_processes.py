"""Run by `accelerate launch`, on a row count that neither the processes nor the batch size divide."""

import gc
import json
import runpy
import sys
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from hf_clsp.experiments.search import search
from hf_clsp.training import IdgpTrainer, PicoTrainer, ResolvedTrainer
from hf_clsp.training.plan import plan_training
from tests.support.data import TESTS, blobs
from tests.support.training import TRAINERS, checked, picture_sets, resolved, sentences, tensors, trained

# Trainer collects garbage before each run, and would walk through all that torch and transformers have imported.
gc.freeze()
runs = {each.__name__: (each, "narrow", blobs(61, rate=0.3)) for each in TRAINERS}
runs |= {"convnet": (IdgpTrainer, "convnet", picture_sets(27)), "bert": (PicoTrainer, "bert", sentences(27))}
runs["auto"] = (ResolvedTrainer, "auto", checked(resolved(blobs(61), np.eye(4)[np.arange(61) % 4]), {0: 1}))
results = {}
for name, run in runs.items():
    settings = {"num_train_epochs": 5, "per_device_train_batch_size": 8, "choose_by": "covering_rate"}
    unbroken = trained(*run, output_dir=name, save_steps=5, measure_epochs=True, **settings)
    unbroken.accelerator.wait_for_everyone()
    resumed = trained(*run, resume=f"{name}/checkpoint-5", save_strategy="no", measure_epochs=True, **settings)
    rank = unbroken.args.process_index
    for kind, trainer in {"unbroken": unbroken, "resumed": resumed}.items():
        save_file({key: each.clone() for key, each in tensors(trainer).items()}, f"{name}-{kind}-{rank}.safetensors")
    results[name] = unbroken.results()
plan = plan_training(method="pico", epochs=1, settings={"batch_size": 16})
Path(f"search-{rank}.json").write_text(json.dumps(search(blobs(61), plan, 3, "approximated_accuracy", Path("kept"))))
Path(f"results-{rank}.json").write_text(json.dumps(results))

sys.argv = ["train.py", "data", "--method", "solar", "--model", "mlp", "--epochs", "30", "--out", "script", "--json"]
runpy.run_path(str(TESTS.parent / "trainers/train.py"), run_name="__main__")
