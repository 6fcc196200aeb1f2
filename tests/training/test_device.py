"""Training on a simulated GPU, which computes on the CPU and counts the host's waits."""

from pathlib import Path

import pytest
import torch
from torch import nn

from benchmarks.simulated_gpu import DEVICE, simulated_gpu
from hf_clsp import InputError
from hf_clsp.training import AlimTrainer, CcTrainer, CrTrainer, PapiTrainer, PicoTrainer, ProdenTrainer, SolarTrainer
from hf_clsp.training.checkpoints import first_occurrences
from hf_clsp.training.inputs.image_views import IMAGE_VIEWS
from tests.support.data import blobs
from tests.support.training import TRAINERS, everything, make, picture_sets, sentences, tensors, tiny_model, trained

ROWS = blobs(32)
TWO_SHORT_EPOCHS = {"num_train_epochs": 2, "per_device_train_batch_size": 16}


def on_the_gpu(*args, free_bytes=2**30, **settings):
    """The waits from the first batch's loss to the last one's, and how the run ends."""
    with simulated_gpu(free_bytes) as waits:
        trainer, so_far = make(*args, **settings), []
        batch_loss = trainer.batch_loss
        trainer.batch_loss = lambda *given: (so_far.append(waits.total()), batch_loss(*given))[1]
        trainer.train()
        assert next(trainer.model.parameters()).device == DEVICE
        return so_far[-1] - so_far[0], {name: tensor.cpu() for name, tensor in tensors(trainer).items()}


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.sum().item(),
        lambda x: x.tolist(),
        lambda x: x.unique(),
        lambda x: x.bincount(),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x[x[0]],
        lambda x: x[torch.arange(2)],
        lambda x: x.new_tensor([1, 2]),
        lambda x: torch.ones(2).to(x.device, non_blocking=True),
    ],
)
def test_the_simulation_counts_each_kind_of_wait(wait):
    with simulated_gpu() as waits:
        numbers = torch.arange(3, device=DEVICE)
        assert not waits
        wait(numbers)
        assert waits.total() == 1
        with pytest.raises(RuntimeError, match="both the host and"):
            numbers + torch.arange(3)


@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_a_step_never_waits_and_ends_as_on_the_cpu(trainer_class):
    waits, found = on_the_gpu(trainer_class, data=ROWS, **TWO_SHORT_EPOCHS)
    # The size of SoLar's mixed batch depends on the predictions.
    assert (waits > 0) == (trainer_class is SolarTrainer)
    torch.testing.assert_close(found, tensors(trained(trainer_class, data=ROWS, **TWO_SHORT_EPOCHS)))


@pytest.mark.parametrize("name", IMAGE_VIEWS)
def test_a_view_never_waits_and_is_the_cpus(name):
    images = torch.rand(64, 3, 8, 8, generator=torch.manual_seed(0))
    expected = IMAGE_VIEWS[name](images)
    with simulated_gpu() as waits:
        given = torch.rand(64, 3, 8, 8, generator=torch.manual_seed(0), device=DEVICE)
        drawn = IMAGE_VIEWS[name](given)
        assert not waits
        assert drawn.cpu().equal(expected)


@pytest.mark.parametrize(("trainer_class", "free_bytes"), [(CrTrainer, 2**30), (PicoTrainer, 0)])
def test_images_cause_no_wait_whether_they_fit_or_not(trainer_class, free_bytes):
    settings = {"model": "convnet", "data": picture_sets(), "image_size": 8, "max_steps": 2}
    waits, found = on_the_gpu(trainer_class, free_bytes=free_bytes, **settings)
    assert waits == 0
    torch.testing.assert_close(found, tensors(trained(trainer_class, **settings)))


def test_batches_views_and_mixtures_of_texts_cause_no_wait():
    with simulated_gpu() as waits:
        trainer = make(PapiTrainer, tiny_model("bert"), sentences())
        waits.clear()
        batch = next(iter(trainer.get_train_dataloader()))
        assert trainer.mix(trainer.strong_view(batch), batch["inputs"], 0.5)["input_ids"].device == DEVICE
        assert not waits


@pytest.mark.parametrize(
    ("times_the_data", "settings", "place"),
    [(5, {}, "meta"), (3, {}, "cpu"), (5, {"dataloader_num_workers": 1}, "cpu")],
)
def test_data_stays_on_the_gpu_if_it_takes_under_a_quarter_of_the_free_memory(times_the_data, settings, place):
    with simulated_gpu(free_bytes=times_the_data * len(ROWS) * 8 * 4):
        assert make(data=ROWS, **settings).get_train_dataloader().dataset._kept.device.type == place


def test_measuring_waits_once_however_many_batches_it_takes():
    with simulated_gpu() as waits:
        trainer = make(data=ROWS, per_device_eval_batch_size=4)
        trainer.transductive_accuracy()
        waits.clear()
        trainer.transductive_accuracy()
        assert waits.total() == 1


def test_rows_that_padding_repeats_all_get_their_first_value_without_a_wait():
    with simulated_gpu() as waits:
        rows = torch.tensor([7, 2, 7, 5, 2, 7], device=DEVICE)
        waits.clear()
        first = first_occurrences(rows)
        assert not waits
        assert first.tolist() == [0, 1, 0, 3, 1, 0]


@pytest.fixture
def _losses_read_late(monkeypatch):
    monkeypatch.setattr("hf_clsp.training.loop.losses_per_reading", lambda device: 5)


class FailingInStepSix(CcTrainer):
    def batch_loss(self, model, batch):
        return super().batch_loss(model, batch) * (torch.nan if self.state.global_step == 5 else 1)


@pytest.mark.usefixtures("_losses_read_late")
@pytest.mark.parametrize(
    ("settings", "steps_taken", "saved"),
    [
        ({}, 9, []),
        ({"max_steps": 7}, 7, []),
        ({"save_steps": 3}, 6, ["checkpoint-3"]),
        ({"save_strategy": "epoch"}, 8, ["checkpoint-4"]),
        ({"measure_epochs": True}, 8, []),
        ({"eval_strategy": "steps", "eval_steps": 7, "eval_dataset": ROWS}, 7, []),
    ],
)
def test_a_loss_that_is_read_late_names_its_step_and_nothing_after_it_is_saved(settings, steps_taken, saved):
    trainer = make(FailingInStepSix, "linear", **settings)
    for attempt in (trainer.train, trainer.save_model):
        with pytest.raises(InputError, match=r"The loss became nan at step 6\."):
            attempt()
    assert trainer.state.global_step == steps_taken
    assert [path.name for path in Path("run").iterdir()] == saved


@pytest.mark.usefixtures("_losses_read_late")
@pytest.mark.parametrize("trainer_class", TRAINERS)
def test_every_method_survives_until_its_loss_is_read(trainer_class):
    with pytest.raises(InputError, match="The loss became"):
        trained(trainer_class, data=ROWS, learning_rate=1e30, num_train_epochs=5)


@pytest.mark.parametrize("settings", [{"max_steps": 1}, {"save_steps": 1}])
def test_weights_that_the_last_step_ruined_are_not_saved(settings):
    trainer = make(model="linear", **settings)
    trainer.model.classifier.bias.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(InputError, match="The weights are not finite after step 1"):
        trainer.train()
    assert not list(Path("run").iterdir())


def test_a_compiled_network_ends_as_a_plain_one_also_where_a_hook_takes_its_features():
    def run(trainer_class, **settings):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4))
        network[0].register_forward_hook(lambda *_: compiled.add(torch.compiler.is_compiling()))
        return everything(trained(trainer_class, network, ROWS, **TWO_SHORT_EPOCHS | settings))

    # ALIM makes passes with the hook and without it, and would find PRODEN's graph.
    for trainer_class in (ProdenTrainer, AlimTrainer):
        compiled = set()
        assert run(trainer_class, torch_compile_backend="eager") == run(trainer_class)
        assert compiled == {True, False}
