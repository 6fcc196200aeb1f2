"""Run by `accelerate launch`, on a row count that neither the processes nor the batch size divide."""

from safetensors.torch import save_file

import hf_clsp
from hf_clsp.cli.main import main
from hf_clsp.training import ProdenConfig, ProdenTrainer
from tests.support.data import blob_splits

data = blob_splits(rows=61, rate=0.3)
args = ProdenConfig(output_dir="run", num_train_epochs=1, per_device_train_batch_size=4, disable_tqdm=True)
trainer = ProdenTrainer("mlp", args, data["train"])
trainer.train()
save_file(trainer.model.state_dict() | trainer.method_state, f"rank-{args.process_index}.safetensors")

if args.process_index == 0:
    hf_clsp.save(data, "data")
trainer.accelerator.wait_for_everyone()
raise SystemExit(main(["train", "data", "--epochs", "40", "--out", "model", "--json"]))
