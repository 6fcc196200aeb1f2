"""What people call the columns of a table of votes, as `plain_name` spells it."""

ITEM_NAMES = (
    *("item", "item_id", "task", "task_id", "question", "question_id"),
    *("example", "example_id", "image_id", "id"),
)
PEOPLE = ("annotator", "worker", "rater", "coder", "labeler", "labeller", "judge", "voter", "user")
VOTER_NAMES = tuple(role + ending for role in PEOPLE for ending in ("", "_id", "_name"))
# A list of names, beside a list of their votes.
VOTERS_NAMES = tuple(f"{name}s" for name in VOTER_NAMES)
MODEL_NAMES = ("model", "model_name", "agent")
ANSWER_NAMES = ("answer", "vote", "response", "annotation", "choice", "label", "class", "category")
SCORE_NAMES = ("score", "probability", "prob")
SCORES_NAMES = ("scores", "probabilities", "probs", "logits", "logprobs")
RULED_OUT_NAMES = ("ruled_out", "excluded", "complementary_labels", "complementary_label")
# An answer with such a status is no vote.
NO_VOTE_STATUSES = frozenset(
    ("rejected", "reject", "cancelled", "canceled", "ignored", "ignore", "skipped", "expired", "discarded", "draft")
)
