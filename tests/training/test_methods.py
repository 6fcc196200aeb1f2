"""Each method's real trainer against its authors' program, with networks that return the oracle's outputs."""

import numpy as np
import pytest
import torch
from hypothesis import given as for_all
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn
from torch.nn.functional import normalize

from hf_clsp.core.methods import TRAINING_METHODS
from hf_clsp.training import cc_loss, proden_loss, proden_weights
from hf_clsp.training.contrastive import absorb
from hf_clsp.training.functional import log_complement
from hf_clsp.training.methods import find_trainer
from hf_clsp.training.methods.alim import next_trust
from hf_clsp.training.methods.solar import select_reliable, transport
from hf_clsp.training.models.common import ClassifierOutput
from hf_clsp.training.scoring import held_out_scores
from tests.support.data import as_lists, oracle_cases, typed_dataset

STATE_NAMES = {
    "confidence": "weights",
    "flip_table": "flips",
    "queue_ptr": "queue_pointer",
    **{name: name for name in ("prototypes", "queue", "queue_labels", "prior", "feature_mean", "trust")},
}


def cases(method, quirk=False):
    """The cases that the specification asks to follow, or those that it advises against."""
    return [case for case in oracle_cases(method) if (case.id in QUIRKS) == quirk]


QUIRKS = ("all_candidate_logits_negative", "rows_by_batch_position")


def close(found, expected):
    np.testing.assert_allclose(torch.as_tensor(found).detach().numpy(), expected, rtol=1e-5, atol=1e-5)


def double(values):
    return torch.tensor(values, dtype=torch.float64)


class Replay(nn.Module):
    """Gives prepared outputs, one for each pass, whatever the input."""

    returns_features = True

    def __init__(self, *passes):
        super().__init__()
        self.passes = [each if isinstance(each, tuple) else (each, None) for each in passes]

    def forward(self, embedding):
        logits, features = self.passes.pop(0)
        assert len(logits) == len(embedding)
        return ClassifierOutput(logits=logits, features=features)


class Step:
    """A trainer in the oracle's state. Indexing it gives an input of the oracle that collects its gradient."""

    def __init__(self, method, given, epoch=None, width=4, **settings):
        self.given, self.inputs, trainer_class = given, {}, find_trainer(method)
        data = typed_dataset(
            np.eye(len(given["candidates"]), width), as_lists(given["candidates"]), classes=list("abcde")
        )
        args = trainer_class.config_class(output_dir="run", num_train_epochs=given.get("epochs", 1000), **settings)
        self.trainer = trainer = trainer_class("linear", args, data)
        trainer.state.epoch = given.get("epoch", 0) if epoch is None else epoch
        trainer.model.double()
        state = {
            name: each.double() if each.is_floating_point() else each for name, each in trainer.method_state.items()
        }
        for theirs, ours in STATE_NAMES.items():
            if theirs in given:
                state[ours] = torch.tensor(given[theirs], dtype=state[ours].dtype)
        trainer.method_state = state
        for name in {"projection", "key_projection"} & set(trainer.auxiliary):
            trainer.auxiliary[name] = nn.Identity()
        if "mix_perm" in given:
            trainer._draw_mix = lambda *_: (given["mix_lambda"], torch.tensor(given["mix_perm"]))

    def __getitem__(self, name):
        return self.inputs.setdefault(name, double(self.given[name]).requires_grad_())

    def run(self, *passes):
        rows = self.given.get("index", list(range(len(self.given["candidates"]))))
        self.batch = self.trainer.get_train_dataloader().dataset.__getitems__(rows)
        model = Replay(*passes)
        self.loss = self.trainer.compute_loss(model, self.batch)
        self.loss.backward()
        assert not model.passes
        return self

    def check(self, expected):
        close(self.loss, expected["loss"])
        for key, values in expected.items():
            if key.startswith("grad_"):
                gradient = self[key.removeprefix("grad_")].grad
                close(torch.zeros(np.shape(values)) if gradient is None else gradient, values)
            elif key.removesuffix("_after") in STATE_NAMES:
                close(self.trainer.method_state[STATE_NAMES[key.removesuffix("_after")]], values)


def with_second_pass(step):
    step.run(step["logits"]).trainer.model = Replay(step["logits_after"])
    step.trainer._finish_step()
    return step


def with_keys(step):
    step.trainer.auxiliary["key_model"] = Replay((step["logits"], step["proj_key"]))
    step.trainer.model = nn.Identity()
    return step


@pytest.mark.parametrize(
    ("method", "given", "expected"), [(method, *case.values) for method in ("cc", "proden") for case in cases(method)]
)
def test_cc_and_proden(method, given, expected):
    step = Step(method, given)
    step.run(step["logits"]).check(expected)


@pytest.mark.parametrize(
    ("method", "case", "name"),
    [("proden", 0, "confidence"), ("lws", 0, "confidence"), ("idgp", 0, "flip_table"), ("records", 0, "feature_mean")],
)
def test_the_first_state(method, case, name):
    given = cases(method)[case].values[0]
    close(Step(method, {"candidates": given["candidates"]}).trainer.method_state[STATE_NAMES[name]], given[name])


@pytest.mark.parametrize(("given", "expected"), cases("lws"))
def test_lws(given, expected):
    with_second_pass(Step("lws", given, beta=given["beta"], form=given["form"])).check(expected)
    with_second_pass(Step("lws" if given["form"] == "sigmoid" else "lwc", given, beta=given["beta"])).check(expected)


@pytest.mark.parametrize(("given", "expected"), cases("cavl"))
def test_cavl(given, expected):
    with_second_pass(Step("cavl", given)).check(expected)


@pytest.mark.parametrize(("given", "expected"), cases("cavl", quirk=True))
def test_cavl_never_picks_a_non_candidate_as_the_released_program_does(given, expected):
    outside = ~np.array(given["candidates"], dtype=bool)
    assert np.array(expected["confidence_after"])[outside].any()
    assert not with_second_pass(Step("cavl", given)).trainer.method_state["weights"][outside].any()


@pytest.mark.parametrize(("given", "expected"), cases("pico"))
def test_pico(given, expected):
    step = with_keys(Step("pico", given))
    step.run((step["logits"], step["proj_weak"])).check(expected)


@pytest.mark.parametrize(("given", "expected"), cases("alim"))
def test_alim(given, expected):
    settings = {"normalisation": given["normalisation"], "phi_start": given["phi"], "phi_end": given["phi"]}
    step = with_keys(Step("alim", given, epoch=100, noise_rate=given["noise_rate"], **settings))
    step.trainer._draw_partners = lambda count: (given["mix_lambda"], torch.tensor(given["mix_index"]))
    step.run((step["logits"], step["proj_weak"]), step["logits_mix"])
    # In the oracle, this batch is the whole epoch.
    step.trainer.method_state["ratios"] = step.trainer.method_state["ratios"][given["index"]]
    step.trainer.after_epoch(100)
    step.check(expected)
    assert next_trust(step.trainer.method_state["ratios"], noise_rate=0) == 0


@pytest.mark.parametrize(("given", "expected"), cases("cr"))
def test_cr(given, expected):
    step = Step("cr", given)
    step.run(*step["logits"]).check(expected)


def able_step(given):
    step = Step("able", given)
    logits = torch.cat([step["logits_weak"], torch.zeros(6, 5)])
    return step.run((logits, torch.cat([step["proj_weak"], step["proj_strong"]])))


def test_able_reads_weights_by_dataset_row_and_not_by_position():
    ((given, expected),), ((_, quirk),) = ([case.values for case in cases("able", each)] for each in (False, True))
    able_step(given).check(expected)
    assert able_step(given).loss.item() != pytest.approx(quirk["loss"], rel=1e-3)


@pytest.mark.parametrize(("given", "expected"), cases("idgp"))
def test_idgp(given, expected):
    settings = {name: given[name] for name in ("alpha", "beta", "gamma", "theta", "delta", "eta", "divide_by_classes")}
    settings |= {"temperature": given["T_1"], "auxiliary_temperature": given["T_2"], "warmup_epochs": 3}
    step = Step("idgp", given, epoch=given["epoch"] + 3 * (given["phase"] == "main"), **settings)
    step.trainer.auxiliary["flip_model"] = Replay(*step["logits_g"])
    step.run(*step["logits_f"]).check(expected | {"loss": expected["loss_f"] + expected["loss_g"]})


@pytest.mark.parametrize(("given", "expected"), cases("pop"))
def test_pop(given, expected):
    settings = {"threshold": given["theta"], "threshold_growth": given["inc"], "window_epochs": given["window"]}
    step = Step("pop", given, warmup_epochs=given["warmup_epochs"], **settings)
    for epoch, after in enumerate(expected["per_epoch"]):
        step.run(*step["logits"][epoch]).trainer.after_epoch(epoch)
        step.check(after)
        close(step.trainer.method_state["working_sets"], after["working_set_after"])
        close(step.trainer.method_state["threshold"], after["theta_after"])
    close(step["logits"].grad[-1], expected["grad_logits_last_epoch"])


@pytest.mark.parametrize(("given", "expected"), cases("solar")[:3])
def test_solar(given, expected):
    step = Step("solar", given, prior_epochs=0)
    queue, prior = double(given["queue"]), double(given["prior"])
    step.trainer.method_state["queued"] = queue.any(dim=1).sum()
    names = ["logits_weak", "logits_strong", "logits_mix"] if given["epoch"] else ["logits_weak"]
    step.run(*(step[name] for name in names)).check(expected)

    masked = step.batch["candidates"] * step["logits_weak"].detach().softmax(dim=1)
    targets = transport(torch.cat([masked, queue]) if queue.any(dim=1).all() else masked, prior)[:6]
    close(targets, expected["pseudo_labels"])
    reliable = select_reliable(step["logits_weak"], targets, prior, 0.2 + 0.4 * min(given["epoch"] / 50, 1))
    assert reliable.nonzero().flatten().tolist() == expected["selected"]


@pytest.mark.parametrize(("given", "expected"), cases("solar")[3:])
def test_solars_prior(given, expected):
    trainer = Step("solar", given, width=9, prior_epochs=0, prior_rate=0.25).trainer
    trainer.model.float().mean.zero_(), trainer.model.spread.fill_(1)
    trainer.model.classifier.weight.data = torch.tensor(given["logits_all"]).T
    trainer.after_epoch(0)
    close(trainer.method_state["prior"], 0.75 * 0.2 + 0.25 * np.array(expected["class_frequencies"]))


@pytest.mark.parametrize(("given", "expected"), cases("records"))
def test_records(given, expected):
    step = Step("records", given, mix_weight=given.get("mix_weight", 0))
    head = step.trainer.model.classifier
    head.weight.data, head.bias.data = double(given["head_weight"]), double(given["head_bias"])
    joint = tuple(torch.cat([step[f"{name}_weak"], step[f"{name}_strong"]]) for name in ("logits", "features"))
    mixed = [(step["logits_mix"].flatten(0, 1), joint[1])] if "logits_mix" in given else []
    step.run(joint, *mixed).check(expected)
    with step.trainer._adjusted():
        close(double(given["test_logits"]) + head.bias - double(given["head_bias"]), expected["test_logits_adjusted"])


@pytest.mark.parametrize(("given", "expected"), cases("papi"))
def test_papi(given, expected):
    step = Step("papi", given)
    views = [(step[f"logits_{view}"], step[f"proj_{view}"]) for view in ("weak", "strong")]
    step.run(*views, *((step["logits_weak"], mixed) for mixed in step["proj_mix"])).check(expected)


@pytest.mark.parametrize(("given", "expected"), cases("model_selection"))
def test_the_held_out_measures(given, expected):
    scores = held_out_scores(double(given["logits"]), torch.tensor(given["candidates"]).bool())
    close(scores.mean(dim=0), [expected["covering_rate"], expected["approximated_accuracy"]])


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


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", TRAINING_METHODS)
def test_every_step_stays_finite_on_such_sets_with_half_precision_logits(method, dtype):
    class Confident(nn.Module):
        returns_features = True

        def forward(self, embedding):
            features = (embedding * scale).to(dtype)
            return ClassifierOutput(logits=(1e4 * embedding.sign() * scale).to(dtype), features=features)

    data = typed_dataset(np.eye(4) - 0.5, [[1], [0], [0, 1, 2, 3], [0, 1, 2, 3]])
    trainer_class, scale = find_trainer(method), torch.ones((), requires_grad=True)
    trainer = trainer_class("linear", trainer_class.config_class(output_dir="run", num_train_epochs=4), data)
    batch = trainer.get_train_dataloader().dataset.__getitems__([0, 1, 2, 3])
    for trainer.state.epoch in range(4):
        loss = trainer.compute_loss(Confident(), batch)
        assert loss.dtype == torch.float32
        assert torch.autograd.grad(loss, scale)[0].isfinite()
        trainer._finish_step()
        trainer.after_epoch(trainer.state.epoch)
        assert all(tensor.isfinite().all() for tensor in trainer.method_state.values())


@for_all(arrays(float, (3, 4), elements=st.floats(-8, 8)))
def test_the_log_of_the_complement_is_the_plain_one_where_that_is_accurate(logits):
    close(log_complement(torch.from_numpy(logits)), (1 - torch.from_numpy(logits).softmax(dim=1)).log())


@for_all(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.floats(0.1, 0.99))
def test_prototypes_take_in_a_batch_as_they_would_one_example_after_another(labels, momentum):
    generator = torch.Generator().manual_seed(0)
    start, members = (torch.randn(rows, 5, generator=generator, dtype=torch.float64) for rows in (4, len(labels)))
    expected = start.clone()
    for member, label in zip(members, labels, strict=True):
        expected[label] = momentum * expected[label] + (1 - momentum) * member
    close(absorb(start, members, torch.tensor(labels), momentum), normalize(expected))
