"""Defines the `source` section, which takes Kafka's place."""
# ruff: noqa: RUF009

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from hitparade.config.document import YamlMapping
from hitparade.config.markers import Keyword, ReadAs
from hitparade.config.section import Reading, ReadSoFar, Section, default, one_of
from hitparade.config.values import Text, TimeLength
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder, parse_folder


def _read_folder(text: str, info: Reading) -> Folder:
    try:
        return parse_folder(text, "the path", info.context["folder"])
    except InputError as error:
        raise ValueError(str(error)) from None


_Place: TypeAlias = Annotated[Folder | None, ReadAs(Text, _read_folder)]


@dataclass(frozen=True)
class SourceSettings(Section):
    table: _Place = None
    """Events are the rows of this Delta table. It is a path from the deployment file's folder, or on S3."""
    folder: _Place = None
    """Events are the rows of the files that land in this folder, on a disk or on S3."""
    deletes: Annotated[Literal["expire"], Keyword("choice")] | None = None
    """With `expire`, rows that a table deletes never come back. By default, that needs rows with ids."""
    quiet_for: TimeLength = default("10s")
    """A file on a disk is taken once it has not changed for this long."""
    overlap: Annotated[Literal["skip", "keep"], Keyword("choice")] | None = None
    """Says what to do with rows that may repeat an earlier file's. By default, their file is refused."""

    @property
    def place(self) -> Folder:
        place = self.table or self.folder
        assert place
        return place

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "SourceSettings":
        if one_of(written, ("table", "folder")) == "table":
            for key in written.keys() & {"quiet_for", "overlap"}:
                written[key].refuse(f"'{key}' is for a `folder`")
        elif "deletes" in written:
            written["deletes"].refuse("'deletes' is for a `table`")
        if earlier["kafka"].has_schemas:
            written.refuse("it takes Kafka's place, so `kafka.format` has nothing to read: remove one")
        return self
