"""What a report says of votes that are few or noisy."""

from hf_clsp.core.votes import VoteSummary
from hf_clsp.core.wording import share_in_words
from hf_clsp.reporting.report import Caveat

# Three votes are the fewest in which a wrong one can be outvoted.
_FEW_VOTES, _MANY_ROWS = 3, 0.2
_LOW_AGREEMENT = 0.75


def vote_caveats(summary: VoteSummary, num_rows: int) -> list[Caveat]:
    found, alone = [], (summary.rows_with_one_vote + summary.rows_without_votes) / num_rows
    if summary.votes and (summary.votes_per_row < _FEW_VOTES or alone > _MANY_ROWS):
        text = f"A row has {summary.votes_per_row:.1f} votes on average"
        text += f", and {share_in_words(alone)} of the rows have one vote or none" * bool(alone)
        found.append(Caveat("Few votes", f"{text}. With so few, it is likely that some rows got only wrong votes."))
    if summary.agreement is not None and summary.agreement < _LOW_AGREEMENT:
        text = f"Two votes on the same row differ {1 - summary.agreement:.0%} of the time, so many votes are wrong."
        found.append(Caveat("Noisy votes", text))
    if summary.scores and not summary.votes:
        text = "No person voted. A model can be sure and wrong, and may not even list the true label."
        found.append(Caveat("Only a model's scores", text))
    return found
