"""ResNets trained on the dataset itself: the paper's ResNet-S and ResNet-SSL, and a small clean model."""

from hf_clsp.runtime.apart import require_room_for_torch

require_room_for_torch()
