"""With `full_determinism`, a resumed run ends with the bits of an unbroken one."""

from torch import Tensor
from toy_training import coloured_rows, toy_trainer

from gpu_checks.jobs import check, require


def end_of_run(method: str, checkpoint: str | None) -> dict[str, Tensor]:
    settings = {"output_dir": method, "num_train_epochs": 3, "save_strategy": "steps", "save_steps": 6}
    trainer = toy_trainer(method, "convnet", coloured_rows(128), 32, full_determinism=True, **settings)
    trainer.train(checkpoint)
    return trainer.model.state_dict() | trainer.auxiliary.state_dict(prefix="auxiliary.") | trainer.method_state


def resumes(method: str) -> str:
    unbroken, resumed = end_of_run(method, None), end_of_run(method, f"{method}/checkpoint-6")
    differing = [name for name, tensor in unbroken.items() if not tensor.equal(resumed[name])]
    require(not differing, f"These differ from the unbroken run's: {differing}")
    return f"all {len(unbroken)} tensors are equal, after resuming within an epoch"


if __name__ == "__main__":
    # Between them they have every kind of state and of random draw.
    for method in ("pico", "papi"):
        check(method, resumes, method)
