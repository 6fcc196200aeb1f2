"""ResNets trained on the dataset itself: the paper's ResNet-S and ResNet-SSL, and a small clean model."""
