"""The training methods. The name `xyz` stands for `XyzTrainer` in `hf_clsp/training/methods/xyz.py`."""

TRAINING_METHODS = (
    "cc",
    "proden",
    "lws",
    "lwc",
    "cavl",
    "pico",
    "cr",
    "able",
    "idgp",
    "pop",
    "solar",
    "records",
    "papi",
    "alim",
)
# The default method on resolved data, which learns from the resolved labels and not from sets.
RESOLVED = "resolved"
# In a comparison, whichever method `train` takes by default for each kind of label.
DEFAULT_METHOD = "default"
# The model that stands for `linear` or `mlp`, whichever does better on held-out rows, perhaps with a kernel.
AUTO = "auto"
ACCURACIES = ("test_accuracy", "transductive_accuracy")
# Measures of a model on held-out candidate sets, by which an epoch can be chosen.
HELD_OUT_MEASURES = ("covering_rate", "approximated_accuracy")
