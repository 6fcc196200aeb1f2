"""An encoder that is loaded and ready to run."""

from collections.abc import Callable
from typing import Any

from hf_clsp.plumbing.apart import made_apart
from hf_clsp.plumbing.pictures import resize

# Takes a list of RGB images or of texts, and returns an array, tensor or list with one vector for each.
Encode = Callable[[list[Any]], Any]

DEFAULT_BATCH_SIZE = 32


class Model:
    def embed(self, inputs: list[Any]) -> Any:
        """Both halves of the work, on a list of images or texts."""
        return self.encode([self.prepare(item) for item in inputs])

    def prepare(self, item: Any) -> Any:
        """The work on one input that needs no weights. Several threads may do it at once, ahead of `encode`."""
        return item

    def encode(self, prepared: list[Any]) -> Any:
        raise NotImplementedError

    def batch_size(self) -> int:
        """The rows at a time that suit the model's device."""
        return DEFAULT_BATCH_SIZE


class FunctionModel(Model):
    """A function as a model. With a `side`, it gets each whole image as a square of that size."""

    def __init__(self, function: Encode, side: int | None = None) -> None:
        self._function, self._side = function, side

    def prepare(self, item: Any) -> Any:
        return resize([item], self._side)[0] if self._side else item

    def encode(self, prepared: list[Any]) -> Any:
        return self._function(prepared)


class ModelApart(Model):
    """A model in another process, which leaves this one free of torch."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._model = made_apart(load)

    def encode(self, prepared: list[Any]) -> Any:
        return self._model.embed(prepared)

    def batch_size(self) -> int:
        return self._model.batch_size()
