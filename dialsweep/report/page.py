"""report.html"""

from pathlib import Path

from dialsweep.record.model import Record


def write_report(record: Record, folder: Path, mistakes: object = None) -> Path:
    return folder / "report.html"
