"""Push a folder to the Hub, without what it says about the voters."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from huggingface_hub import CommitInfo

from hf_clsp.core.columns import CANDIDATES, TRAIN
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.manifest import CARD_NAME, DEFAULT_CONFIG, REPORT_NAME, Manifest, read_manifests, shard_paths
from hf_clsp.core.provenance import without_voters_columns
from hf_clsp.dataset.provenance import provenance_of, with_provenance
from hf_clsp.dataset.tables import Splits, class_names, without_columns
from hf_clsp.hub.cards import Card
from hf_clsp.hub.model_folder import read_record
from hf_clsp.neighbours.cache import caches_in
from hf_clsp.publishing.commit import check_push
from hf_clsp.publishing.dataset_push import Config, push_configs, whole_configs
from hf_clsp.publishing.model_push import push_model_folder
from hf_clsp.publishing.pseudonyms import Pseudonyms
from hf_clsp.publishing.save import save_splits
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.formats.parquet import read_parquet
from hf_clsp.sources.people import People, find_people, may_name_people


class Pushable(ABC):
    """A result that can be saved, and so pushed."""

    @abstractmethod
    def save(self, folder: str | Path, config_name: str = DEFAULT_CONFIG) -> Path:
        """Write the result as one config of a dataset folder."""

    def push_to_hub(
        self, repo_id: str, config_name: str = DEFAULT_CONFIG, *, token: str | None = None, **options: Any
    ) -> CommitInfo:
        """Publish the result and its card as one config of a Hub dataset. `hf_clsp.push` has the options."""
        check_push(repo_id, token)
        with tempfile.TemporaryDirectory() as folder:
            return push(self.save(folder, config_name), repo_id, token=token, **options)


def push(
    folder: str | Path,
    repo_id: str,
    *,
    private: bool | None = None,
    voter_names: bool = False,
    keep_columns: Sequence[str] = (),
    token: str | None = None,
) -> CommitInfo:
    """Upload every config of a dataset folder, or a model's folder, in one commit.

    Voters get pseudonyms, and the source's columns about them are not uploaded. The folder is not changed.
    The repository's other configs, other files and own card text stay. Older shards of the pushed configs go.

    Args:
        folder: A folder that `save`, `train` or a command wrote.
        repo_id: `owner/name`. The repository is made if it does not exist.
        private: A new repository is private unless this is False. One that exists stays as it is; with True, a public
            one is refused.
        voter_names: Upload the voters' names. The other columns about them still stay at home.
        keep_columns: Columns to upload although they seem to be about the voters.
        token: A token that may write, if not the one from `hf auth login` or `HF_TOKEN`.
    """
    folder = Path(folder).expanduser()
    keep_columns = [keep_columns] if isinstance(keep_columns, str) else keep_columns
    if record := read_record(folder, "model"):
        if keep_columns:
            raise InputError(f"{option('keep_columns')} is for a dataset, and {folder} is a model. Leave it out.")
        return _push_model(folder, record, repo_id, private=private, voter_names=voter_names, token=token)

    configs = whole_configs(folder)
    schemas = {
        name: pq.read_schema(shard_paths(each.folder, each.manifest)[TRAIN][0]) for name, each in configs.items()
    }
    known = list(dict.fromkeys(column for schema in schemas.values() for column in schema.names))
    if unknown := [name for name in keep_columns if name not in known]:
        raise InputError(f"There is no column {unknown[0]!r}. Give {option('keep_columns')} some of {listing(known)}.")
    check_push(repo_id, token)
    suspects = {name: config for name, config in configs.items() if may_name_people(schemas[name])}
    with tempfile.TemporaryDirectory() as scratch:
        copies, card = _anonymous(folder, suspects, Path(scratch), keep_columns, voter_names=voter_names)
        return push_configs(configs | copies, card, repo_id, private=private, token=token)


def _push_model(folder: Path, record: dict[str, Any], repo_id: str, *, voter_names: bool, **access: Any) -> CommitInfo:
    # Training's package brings torch with it, which a dataset's push has no need of.
    from hf_clsp.training.card import with_model

    if not voter_names:
        record = record | {"provenance": without_voters_columns(record["provenance"])}
    return push_model_folder(folder, record, repo_id, with_model, **access)


def _splits_of(folder: Path, manifest: Manifest) -> Splits:
    splits = {split: read_parquet(paths, None) for split, paths in shard_paths(folder, manifest).items()}
    return with_provenance(splits, manifest["provenance"])


def _anonymous(
    folder: Path, configs: dict[str, Config], scratch: Path, kept: Collection[str], *, voter_names: bool
) -> tuple[dict[str, Config], Card]:
    """Copies in `scratch` of the configs that tell of people, and the folder's card to go with them.

    A copy's metrics and report are made anew from its rows, so they cannot hold what the rows do not.
    """
    data = {name: _splits_of(config.folder, config.manifest) for name, config in configs.items()}
    people = {name: find_people(splits) for name, splits in data.items()}
    with_sets = [splits[TRAIN] for splits in data.values() if CANDIDATES in splits[TRAIN].column_names]
    classes = {name for train in with_sets for name in class_names(train, CANDIDATES) or ()}
    pseudonyms = Pseudonyms([] if voter_names else [name for each in people.values() for name in each.names], classes)
    if pseudonyms.of:
        logger.info(
            f"Voters who get a pseudonym on the Hub: {len(pseudonyms.of):,}. {option('voter_names')} keeps the names."
        )

    copies, card = {}, pseudonyms.in_card(Card.read(folder / CARD_NAME))
    for name, found in people.items():
        allowed = {*kept, *(found.name_columns if voter_names else ())}
        if left_out := [column for column in found.columns if column not in allowed]:
            logger.warning(
                f"These columns of {name!r} seem to be about the voters or their work, and are not uploaded: "
                f"{listing(left_out, most=40)}. {option('keep_columns')} names any to upload as they are."
            )
        if left_out or not pseudonyms.of.keys().isdisjoint(found.names):
            config = configs[name]
            splits = _without_people(data[name], found, left_out, pseudonyms)
            save_splits(splits, scratch, name, caches=caches_in(config.folder))
            if not (config.folder / REPORT_NAME).is_file():
                (scratch / name / REPORT_NAME).unlink(missing_ok=True)
            copies[name] = Config(scratch / name, read_manifests(scratch)[name])
            # The card's comparisons name their data by its digest.
            card = Card(card.header, card.text.replace(config.manifest["digest"], copies[name].manifest["digest"]))
    return copies, card


def _without_people(splits: Splits, people: People, left_out: list[str], pseudonyms: Pseudonyms) -> Splits:
    provenance = pseudonyms.in_provenance(provenance_of(splits), left_out)
    own_columns = [name for name in people.own_columns if name not in left_out]
    splits = {
        split: pseudonyms.in_rows(without_columns(rows, *left_out), own_columns) for split, rows in splits.items()
    }
    return with_provenance(splits, provenance)
