"""Saves dialogues in each format. Every writer takes a folder and returns the source."""

import csv
import gzip
import json
from functools import partial

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from dialsweep.readers import write_dialogues

HEADER = ["dialogue_id", "turn", "speaker", "text", "acts"]


def joined(acts):
    return "" if acts is None else "|".join(acts) or "-"


def listed(acts):
    return None if acts is None else list(acts)


def rows(dialogues, cell=joined):
    return [
        [dialogue.id, index, turn.speaker, turn.text, cell(turn.acts)]
        for dialogue in dialogues
        for index, turn in enumerate(dialogue.turns)
    ]


def records(dialogues, cell=listed):
    return [dict(zip(HEADER, row, strict=True)) for row in rows(dialogues, cell)]


def objects(dialogues):
    return [dialogue.to_json() for dialogue in dialogues]


def logs(dialogues):
    def message(turn):
        fields = turn.to_json()
        role = {"user": "user", "system": "assistant"}[fields.pop("speaker")]
        return {"role": role, "content": fields.pop("text"), **fields}

    return [{"id": each.id, "messages": list(map(message, each.turns))} for each in dialogues]


def native(folder, dialogues):
    write_dialogues(folder / "d.jsonl", dialogues)
    return folder / "d.jsonl"


def json_lines(folder, dialogues, shape):
    (folder / "d.jsonl").write_text("".join(json.dumps(each) + "\n" for each in shape(dialogues)))
    return folder / "d.jsonl"


def document(folder, dialogues):
    (folder / "d.json").write_text(json.dumps(objects(dialogues), indent=1))
    return folder / "d.json"


def save_rows(path, body, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([HEADER, *body])
    return path


def delimited(folder, dialogues, name="d.csv", **dialect):
    return save_rows(folder / name, rows(dialogues), **dialect)


def interleaved(folder, dialogues):
    return save_rows(folder / "d.csv", sorted(rows(dialogues), key=lambda row: row[1]))


def pattern(folder, dialogues):
    body = rows(dialogues)
    save_rows(folder / "part-2.csv", body[len(body) // 2 :])
    save_rows(folder / "part-1.csv", body[: len(body) // 2])
    return folder / "part-*.csv"


def workbook(folder, dialogues):
    book = openpyxl.Workbook()
    for row in [HEADER, *rows(dialogues)]:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type in "fe"):
        cell.data_type = "s"
    book.save(folder / "d.xlsx")
    return folder / "d.xlsx"


def parquet(folder, dialogues, shape):
    pq.write_table(pa.Table.from_pylist(shape(dialogues)), folder / "d.parquet")
    return folder / "d.parquet"


def arrow(folder, dialogues, new_writer):
    table = pa.Table.from_pylist(records(dialogues))
    with new_writer(str(folder / "d.arrow"), table.schema) as writer:
        writer.write_table(table)
    return folder / "d.arrow"


def saved_set(folder, dialogues):
    import datasets

    datasets.Dataset.from_list(records(dialogues)).save_to_disk(str(folder / "set"))
    return folder / "set"


def gzipped(folder, dialogues, write):
    path = write(folder, dialogues)
    packed = path.with_name(f"{path.name}.gz")
    packed.write_bytes(gzip.compress(path.read_bytes(), 1))
    return packed


WITH_SPANS = {
    "native": native,
    "native.gz": partial(gzipped, write=native),
    "escaped": partial(json_lines, shape=objects),
    "document": document,
    "chat": partial(json_lines, shape=logs),
    "nested parquet": partial(parquet, shape=objects),
}
TABLES = {
    "csv": delimited,
    "csv.gz": partial(gzipped, write=delimited),
    "semicolons": partial(delimited, delimiter=";", encoding="utf-8-sig"),
    "tsv": partial(delimited, name="d.tsv", delimiter="\t"),
    "txt": partial(delimited, name="d.txt", delimiter="\t"),
    "interleaved": interleaved,
    "pattern": pattern,
    "json rows": partial(json_lines, shape=records),
    "xlsx": workbook,
    "parquet": partial(parquet, shape=records),
    "parquet.gz": partial(gzipped, write=partial(parquet, shape=partial(records, cell=joined))),
    "arrow file": partial(arrow, new_writer=pa.ipc.new_file),
    "arrow stream": partial(arrow, new_writer=pa.ipc.new_stream),
    "datasets": saved_set,
}
