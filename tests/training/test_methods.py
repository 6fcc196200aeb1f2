import numpy as np
import pytest
import torch
from transformers.modeling_outputs import SequenceClassifierOutput

from hf_clsp.training import CcConfig, CcTrainer, ProdenConfig, ProdenTrainer, cc_loss, proden_loss, proden_weights
from tests.support.data import as_lists, oracle_cases, typed_dataset


def close(found, expected):
    np.testing.assert_allclose(found.detach().numpy(), expected, rtol=1e-5, atol=1e-5)


def step(trainer_class, config_class, given):
    """One loss through the real trainer, with a model that returns the oracle's logits."""
    data = typed_dataset(np.eye(9), as_lists(given["candidates"]), classes=list("abcde"))
    trainer = trainer_class("linear", config_class(output_dir="run"), data)
    if "confidence" in given:
        trainer.method_state["weights"] = torch.tensor(given["confidence"], dtype=torch.float64)
    logits = torch.tensor(given["logits"], dtype=torch.float64, requires_grad=True)
    batch = trainer.get_train_dataloader().dataset.__getitems__(given["index"])
    loss = trainer.compute_loss(lambda embedding: SequenceClassifierOutput(logits=logits), batch)
    loss.backward()
    return trainer, loss, logits.grad


@pytest.mark.parametrize(("given", "expected"), oracle_cases("cc"))
def test_cc_oracle(given, expected):
    _, loss, gradient = step(CcTrainer, CcConfig, given)
    close(loss, expected["loss"])
    close(gradient, expected["grad_logits"])


@pytest.mark.parametrize(("given", "expected"), oracle_cases("proden"))
def test_proden_oracle(given, expected):
    trainer, loss, gradient = step(ProdenTrainer, ProdenConfig, given)
    close(loss, expected["loss"])
    close(gradient, expected["grad_logits"])
    close(trainer.method_state["weights"], expected["confidence_after"])


def test_proden_starts_uniform_on_each_set():
    given = oracle_cases("proden")[0].values[0]
    data = typed_dataset(np.eye(9), as_lists(given["candidates"]), classes=list("abcde"))
    close(ProdenTrainer("linear", ProdenConfig(output_dir="run"), data).method_state["weights"], given["confidence"])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_singletons_and_full_sets_stay_finite_on_a_confident_model(dtype):
    candidates = torch.tensor([[False, True, False], [True, True, True]])
    logits = torch.tensor([[6e4, -6e4, 0], [6e4, -6e4, 0]], dtype=dtype, requires_grad=True)
    weights = proden_weights(logits, candidates)
    assert weights.tolist() == [[0, 1, 0], [1, 0, 0]]
    for loss in (cc_loss(logits, candidates), proden_loss(logits, weights)):
        assert loss.dtype == torch.float32
        assert loss.isfinite()
        assert torch.autograd.grad(loss, logits)[0].isfinite().all()
