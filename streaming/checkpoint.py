"""Handles Spark's checkpoint, which is on the driver's disk. No query ever resumes from it."""

import json
import shutil
from pathlib import Path
from typing import Any

from hitparade.schemas.formats import CHECKPOINT_FORMAT, require_readable


def fresh_checkpoint(folder: Path) -> Path:
    """Returns an empty folder for Spark's checkpoint. One that is kept could only disagree with the log."""
    format_file = folder / "format"
    if format_file.exists() and (found := format_file.read_text().strip()):
        require_readable(f"The checkpoint {folder}", found, CHECKPOINT_FORMAT)
    folder.mkdir(parents=True, exist_ok=True)
    format_file.write_text(f"{CHECKPOINT_FORMAT}\n")
    shutil.rmtree(folder / "spark", ignore_errors=True)
    return folder / "spark"


def written_end(checkpoint: Path, batch: int) -> Any:
    """Returns where a micro-batch ends, in its source's own words. Spark notes that before it starts one."""
    return json.loads((checkpoint / "offsets" / str(batch)).read_text().splitlines()[-1])
