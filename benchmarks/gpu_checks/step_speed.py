"""PRODEN's steps, data included, beside a tuned bare loop. They take turns, and each counts with its quickest epoch."""

import copy
from typing import Any

import torch
from torch import Tensor
from toy_training import coloured_rows, toy_trainer
from transformers import TrainerCallback

from gpu_checks.jobs import check
from gpu_checks.machine import DEVICE, HAS_BFLOAT16, HAS_GPU, clock, seconds_of, speed_beside_bare
from hf_clsp.training import PartialLabelTrainer

ROWS, SIDE, BATCH_SIZE = (8192, 32, 256) if HAS_GPU else (64, 16, 32)
EPOCHS = 4
HALF = torch.bfloat16 if HAS_BFLOAT16 else torch.float16


class TunedLoop(TrainerCallback):
    """Ready inputs on the device and a fused optimiser; on a GPU half precision, channels last and cuDNN tuning."""

    def __init__(self, trainer: PartialLabelTrainer) -> None:
        everything = trainer.get_train_dataloader().dataset.__getitems__(list(range(ROWS)))
        (self.inputs,), self.candidates = everything["inputs"].values(), everything["candidates"]
        self.model = copy.deepcopy(trainer.model).train()
        if HAS_GPU and self.inputs.ndim == 4:
            self.model.to(memory_format=torch.channels_last)
            self.inputs = self.inputs.contiguous(memory_format=torch.channels_last)
        self.weights = self.candidates / self.candidates.sum(dim=1, keepdim=True)
        self.optimiser = torch.optim.SGD(self.model.parameters(), 0.01, 0.9, weight_decay=1e-3, fused=True)
        self.scaler = torch.amp.GradScaler(DEVICE.type, enabled=not HAS_BFLOAT16)
        self.trainers_seconds: list[float] = []
        self.own_seconds: list[float] = []

    def on_epoch_begin(self, *args: Any, **kwargs: Any) -> None:
        self.began = clock()

    def on_epoch_end(self, *args: Any, **kwargs: Any) -> None:
        self.trainers_seconds.append(clock() - self.began)
        torch.backends.cudnn.benchmark = True
        self.own_seconds.append(seconds_of(self._epoch))
        torch.backends.cudnn.benchmark = False

    def _epoch(self) -> None:
        for rows in torch.randperm(ROWS, device=DEVICE).split(BATCH_SIZE):
            self._step(rows)

    def _step(self, rows: Tensor) -> None:
        with torch.autocast(DEVICE.type, HALF, enabled=HAS_GPU):
            logits = self.model(self.inputs[rows]).logits.float()
        self.scaler.scale(torch.nn.functional.cross_entropy(logits, self.weights[rows])).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.weights[rows] = logits.detach().masked_fill(~self.candidates[rows], -torch.inf).softmax(dim=1)


def keeps_up(model: str, target: float | None) -> str:
    precision = {"bf16" if HAS_BFLOAT16 else "fp16": HAS_GPU}
    rows = coloured_rows(ROWS, SIDE)
    trainer = toy_trainer("proden", model, rows, BATCH_SIZE, num_train_epochs=EPOCHS, learning_rate=0.01, **precision)
    trainer.add_callback(bare := TunedLoop(trainer))
    trainer.train()
    return speed_beside_bare(ROWS / min(bare.trainers_seconds), ROWS / min(bare.own_seconds), target)


if __name__ == "__main__":
    check("resnet18", keeps_up, "resnet18", 0.8)
    check("linear", keeps_up, "linear", None)
