"""Every method learns from pictures, in each precision."""

import torch
from toy_training import coloured_rows, toy_trainer

from gpu_checks.jobs import Skipped, check, require
from gpu_checks.machine import DEVICE, HAS_BFLOAT16, HAS_GPU
from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.training.models.common import last_layer

SETTINGS = {"float32": {}, "bfloat16": {"bf16": True}, "float16": {"fp16": True}}
# Guessing gives 0.25.
LEAST_ACCURACY = 0.7


def learns(method: str, precision: str) -> str:
    if precision == "bfloat16" and not HAS_BFLOAT16:
        raise Skipped("this card has no bfloat16")
    settings = SETTINGS[precision] | {"num_train_epochs": 5, "use_cpu": not HAS_GPU, "image_size": 8}
    trainer, seen = toy_trainer(method, "convnet", coloured_rows(128, side=8), 16, **settings), set()
    if precision == "float16" and not HAS_GPU:
        # accelerate would ignore the setting on a CPU. This gives the same casts, without the scaling of the loss.
        trainer.accelerator.native_amp = True
    last_layer(trainer.model).register_forward_hook(lambda _, given, out: seen.add((out.device.type, out.dtype)))
    trainer.train()
    require((DEVICE.type, getattr(torch, precision)) in seen, f"The model computed in {seen}.")
    require(all(each.isfinite().all() for each in trainer.method_state.values()), "The method's state is not finite.")
    accuracy = trainer.evaluate()["eval_accuracy"]
    require(accuracy >= LEAST_ACCURACY, f"The accuracy is only {accuracy:.0%}.")
    return f"accuracy {accuracy:.0%}"


if __name__ == "__main__":
    for precision in SETTINGS:
        for method in TRAINING_METHODS:
            check(f"{method} in {precision}", learns, method, precision)
