"""The paper that hf_clsp builds on, for cards and the `evaluate` metric."""

CLSP_CITATION = """\
@inproceedings{he2024candidate,
  title     = {Candidate Label Set Pruning: A Data-centric Perspective for Deep Partial-label Learning},
  author    = {He, Shuo and Wang, Chaojie and Yang, Guowu and Feng, Lei},
  booktitle = {International Conference on Learning Representations},
  year      = {2024}
}"""
