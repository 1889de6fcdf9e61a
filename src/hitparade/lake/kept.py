"""Keeps Delta tables open, for the questions that are asked of them on every tick.

Opening a table reads its checkpoint and every later commit. A kept one looks at two file names instead: as
long as its last commit is still there, and the next one is not, every earlier answer holds.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Lock, RLock
from typing import Any, NamedTuple, TypeAlias, TypeVar

from cachetools import LRUCache, cached
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Transaction
from deltalake.transaction import AddAction, RemoveAction

from hitparade.core.delta_access import files_of
from hitparade.core.folders import Folder
from hitparade.lake.opening import open_table

Answer = TypeVar("Answer")
Question: TypeAlias = Callable[[DeltaTable], Answer]
"""Its answer is remembered under it, so it must be the same function each time."""

NO_UPKEEP = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)


class _Commit(NamedTuple):
    version: int
    stamp: object
    """Tells its file from that of a table which was made again. None if there is no such file."""


def latest_note(table: DeltaTable) -> tuple[int, str | None]:
    """Returns the version and the `userMetadata` of the latest commit that has any."""
    for depth in (1, None):
        for commit in table.history(depth):
            if commit.get("userMetadata"):
                return commit["version"], str(commit["userMetadata"])
    return table.version(), None


def noted(note: str | None, transactions: list[Transaction] | None = None) -> CommitProperties:
    """Returns the properties of a commit with that note. It never retries, as its writer holds the lock."""
    metadata = {"userMetadata": note} if note else None
    return CommitProperties(metadata, max_commit_retries=0, app_transactions=transactions)


class KeptTable:
    """Holds one table open, and remembers the answers for its latest version. Any thread may use it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._lock = RLock()
        self._opened: tuple[_Commit, DeltaTable] | None = None
        self._answers: tuple[_Commit, dict[Question[Any], Any]] = (_Commit(0, None), {})

    def ask(self, question: Question[Answer]) -> Answer:
        commit, answers = self._answers
        if question not in answers or not self._is_latest(commit):
            with self.handle() as table:
                _, answers = self._answers
                if question not in answers:
                    answers[question] = question(table)
        answer: Answer = answers[question]
        return answer

    @contextmanager
    def handle(self) -> Iterator[DeltaTable]:
        """Lends the table at its latest version, to this thread alone."""
        with self._lock:
            if self._opened is None or not self._is_latest(self._opened[0]):
                table = self._updated()
                self._opened = (self._commit(table.version()), table)
            commit, table = self._opened
            if commit != self._answers[0] or commit.stamp is None:
                self._answers = (commit, {})
            yield table

    def commit(
        self,
        actions: Sequence[AddAction | RemoveAction],
        note: str | None,
        transactions: list[Transaction] | None,
        answers: Mapping[Question[Any], object] | None,
        before: Callable[[], None],
    ) -> None:
        """Commits the actions. `before` is called once the version that they follow has been read."""
        with self.handle() as table:
            before()
            version = table.version() + 1
            table.create_write_transaction(
                list(actions),
                "append",
                table.schema(),
                commit_properties=noted(note, transactions),
                post_commithook_properties=NO_UPKEEP,
            )
            known = {latest_note: (version, note)} if note else {}
            self._answers = (self._commit(version), {**known, **(answers or {})})

    def _updated(self) -> DeltaTable:
        opened = self._opened
        self._opened = None
        if opened and self._is_stored(opened[0]):
            opened[1].update_incremental()
            return opened[1]
        return open_table(self._folder)

    def _is_latest(self, commit: _Commit) -> bool:
        """Looks for the next commit first, since a log is shortened from its oldest commit on."""
        return self._commit(commit.version + 1).stamp is None and self._is_stored(commit)

    def _is_stored(self, commit: _Commit) -> bool:
        return commit.stamp is not None and self._commit(commit.version) == commit

    def _commit(self, version: int) -> _Commit:
        name = f"_delta_log/{version:020}.json"
        if not isinstance(self._folder, Path):
            found = self._files.get_file_info(name)
            return _Commit(version, (found.mtime_ns, found.size) if found.is_file else None)
        try:
            status = (self._folder / name).stat()
        except FileNotFoundError:
            return _Commit(version, None)
        return _Commit(version, (status.st_mtime_ns, status.st_size, status.st_ino))

    @cached_property
    def _files(self) -> Any:
        return files_of(self._folder)


@cached(LRUCache(64), lock=Lock())
def kept_table(folder: Folder) -> KeptTable:
    return KeptTable(folder)
