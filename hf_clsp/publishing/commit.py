"""One commit to a Hub repository, made from its latest state and made again if that changes meanwhile."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperation, CommitOperationAdd, HfApi, get_session, get_token
from huggingface_hub.errors import BadRequestError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, validate_repo_id

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.manifest import CARD_NAME
from hf_clsp.hub.cards import Card
from hf_clsp.hub.client import LOG_IN, hub_errors
from hf_clsp.hub.retries import ErrorPage, with_retries
from hf_clsp.runtime.messages import logger

# From the repository's full name, card and files to the changes to make.
Changes = Callable[[str, Card, list[str]], list[CommitOperation]]


def check_push(repo_id: str, token: str | None) -> None:
    """Refuse a push that cannot work, without changing anything on the Hub."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(f"{repo_id!r} cannot name a Hub repository. Write owner/name: {cause(error)}.") from error
    if not (token or get_token()):
        raise InputError(f"Pushing to {repo_id!r} needs a Hugging Face token, and there is none. {LOG_IN}.")
    with hub_errors(f"push to {repo_id!r}"):
        with_retries(lambda: HfApi(token=token).repo_exists(repo_id, repo_type="dataset"))


def commit(
    repo_id: str, repo_type: str, changes: Changes, message: str, *, private: bool | None, token: str | None
) -> CommitInfo:
    """If a commit landed and only its answer was lost, the client finds nothing left to change in the next try."""
    check_push(repo_id, token)
    push = _Push(HfApi(token=token), repo_id, repo_type, changes, message, private)
    try:
        with hub_errors(f"push to {repo_id!r}"):
            made = with_retries(push.attempt, was_reached=True)
    except BaseException:
        push.remove_empty_repository()
        raise
    logger.info(push.visibility())
    return made


@dataclass
class _Push:
    api: HfApi
    repo_id: str
    repo_type: str
    changes: Changes
    message: str
    private: bool | None
    # The repository's full name, if this push created it.
    created: str | None = None
    is_private: bool = True

    def attempt(self) -> CommitInfo:
        name = self.created or self._find_or_create()
        repo = self.api.repo_info(name, repo_type=self.repo_type)
        self.is_private = repo.private is not False
        if self.private and not self.is_private:
            raise InputError(
                f"{name!r} already exists and is public, so nothing was pushed. Make it private in its settings, "
                "or push to a new repository."
            )
        files, card = [sibling.rfilename for sibling in getattr(repo, "siblings", None) or []], Card()
        if CARD_NAME in files:
            downloaded = self.api.hf_hub_download(name, CARD_NAME, repo_type=self.repo_type, revision=repo.sha)
            card = Card.read(Path(downloaded), called=f"the {CARD_NAME} of {name!r}")
        operations = self.changes(name, card, files)
        try:
            # The card is merged from this commit, so a later one must not be overwritten.
            return self.api.create_commit(
                name, operations, commit_message=self.message, repo_type=self.repo_type, parent_commit=repo.sha
            )
        except json.JSONDecodeError as error:
            title = re.search(r"<title>\s*(.*?)\s*</title>", error.doc, re.DOTALL | re.IGNORECASE)
            raise ErrorPage(title[1] if title else "it has no title") from error
        except ConnectionError as error:
            if "403 Forbidden" in str(error):
                # Xet drops the Hub's reason, which tells a full account from a bad token. So ask for it again.
                url = f"{self.api.endpoint}/api/{self.repo_type}s/{name}/xet-write-token/main"
                hf_raise_for_status(get_session().get(url, headers=build_hf_headers(token=self.api.token)))
            raise
        except HfHubHTTPError:
            raise
        except ValueError as error:
            if isinstance(error.__cause__, BadRequestError):
                raise self._refused_card(error.__cause__) from error
            raise InputError(f"Cannot push to {name!r}: {' '.join(str(error).split())}") from error

    def visibility(self) -> str:
        state = f"The repository is {'private' if self.is_private else 'public'}"
        return f"{state}{'' if self.created else ', as it was before'}. Its settings on the Hub can change that."

    def remove_empty_repository(self) -> None:
        """Only one that this push created, and to which nobody has committed since."""
        if self.created is None:
            return
        try:
            with hub_errors(f"delete the empty repository {self.created!r}, which this push created"):
                repo = self.api.repo_info(self.created, repo_type=self.repo_type)
                if {sibling.rfilename for sibling in getattr(repo, "siblings", None) or []} <= {".gitattributes"}:
                    self.api.delete_repo(self.created, repo_type=self.repo_type)
        except InputError as error:
            logger.warning(str(error))

    def _find_or_create(self) -> str:
        create = partial(
            self.api.create_repo, self.repo_id, repo_type=self.repo_type, private=self.private is not False
        )
        if not self.api.repo_exists(self.repo_id, repo_type=self.repo_type):
            self._validate_card(self.changes(self.repo_id, Card(), []))
            try:
                self.created = create().repo_id
                return self.created
            except HfHubHTTPError as error:
                # Another push was quicker, or the name has no owner and the user's own repository is meant.
                if error.response.status_code not in (403, 409):
                    raise
        return create(exist_ok=True).repo_id

    def _validate_card(self, operations: list[CommitOperation]) -> None:
        """The client does this only when it commits, and by then the repository has been created."""
        card = next(
            each for each in operations if isinstance(each, CommitOperationAdd) and each.path_in_repo == CARD_NAME
        )
        with card.as_file() as file:
            request = {"content": file.read().decode(), "repoType": self.repo_type}
        url, headers = f"{self.api.endpoint}/api/validate-yaml", build_hf_headers(token=self.api.token)
        try:
            hf_raise_for_status(get_session().post(url, json=request, headers=headers))
        except BadRequestError as error:
            raise self._refused_card(error) from error

    def _refused_card(self, error: BadRequestError) -> InputError:
        reasons = " ".join((error.server_message or cause(error)).split()).rstrip(".")
        return InputError(
            f"Cannot push to {self.repo_id!r}: the Hub refused the card ({reasons}). Nothing was pushed. Correct the "
            f"header of {CARD_NAME}, in the folder or in the repository, and push again."
        )
