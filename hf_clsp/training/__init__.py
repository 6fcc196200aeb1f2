"""Partial-label training: a `Trainer` and a config for each method, and the models that they train."""

# ruff: noqa: E402
from hf_clsp.runtime.apart import require_room_for_torch

require_room_for_torch()

from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.methods.able import AbleConfig, AbleTrainer, able_loss
from hf_clsp.training.methods.alim import AlimConfig, AlimTrainer, alim_loss
from hf_clsp.training.methods.cavl import CavlConfig, CavlTrainer, cavl_loss
from hf_clsp.training.methods.cc import CcConfig, CcTrainer, cc_loss
from hf_clsp.training.methods.cr import CrConfig, CrTrainer, cr_loss
from hf_clsp.training.methods.idgp import IdgpConfig, IdgpTrainer, idgp_loss
from hf_clsp.training.methods.lwc import LwcConfig, LwcTrainer
from hf_clsp.training.methods.lws import LwsConfig, LwsTrainer, lws_loss
from hf_clsp.training.methods.papi import PapiConfig, PapiTrainer, papi_loss
from hf_clsp.training.methods.pico import PicoConfig, PicoTrainer, pico_loss
from hf_clsp.training.methods.pop import PopConfig, PopTrainer, pop_loss
from hf_clsp.training.methods.proden import ProdenConfig, ProdenTrainer, proden_loss, proden_weights
from hf_clsp.training.methods.records import RecordsConfig, RecordsTrainer, records_loss
from hf_clsp.training.methods.resolved import ResolvedConfig, ResolvedTrainer
from hf_clsp.training.methods.solar import SolarConfig, SolarTrainer, solar_loss
from hf_clsp.training.models.embedding import EmbeddingClassifier, EmbeddingClassifierConfig
from hf_clsp.training.models.image import ImageClassifier, ImageClassifierConfig
from hf_clsp.training.trainer import PartialLabelTrainer

__all__ = [
    "AbleConfig",
    "AbleTrainer",
    "AlimConfig",
    "AlimTrainer",
    "CavlConfig",
    "CavlTrainer",
    "CcConfig",
    "CcTrainer",
    "CrConfig",
    "CrTrainer",
    "EmbeddingClassifier",
    "EmbeddingClassifierConfig",
    "IdgpConfig",
    "IdgpTrainer",
    "ImageClassifier",
    "ImageClassifierConfig",
    "LwcConfig",
    "LwcTrainer",
    "LwsConfig",
    "LwsTrainer",
    "PapiConfig",
    "PapiTrainer",
    "PartialLabelConfig",
    "PartialLabelTrainer",
    "PicoConfig",
    "PicoTrainer",
    "PopConfig",
    "PopTrainer",
    "ProdenConfig",
    "ProdenTrainer",
    "RecordsConfig",
    "RecordsTrainer",
    "ResolvedConfig",
    "ResolvedTrainer",
    "SolarConfig",
    "SolarTrainer",
    "able_loss",
    "alim_loss",
    "cavl_loss",
    "cc_loss",
    "cr_loss",
    "idgp_loss",
    "lws_loss",
    "papi_loss",
    "pico_loss",
    "pop_loss",
    "proden_loss",
    "proden_weights",
    "records_loss",
    "solar_loss",
]
