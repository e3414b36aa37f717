"""Saves single utterances with slots as each tool does. A writer returns the source and options.

The utterances' words are separated by single spaces, and their slots cover whole words.
"""

import csv
import json
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dialsweep.readers import store_frames


def tags(turn, *, bare=False):
    found, start = [], 0
    for word in turn.text.split(" "):
        slot = next((each for each in turn.slots if each.start <= start < each.end), None)
        prefix = "" if bare else "B-" if slot and slot.start == start else "I-"
        found.append(prefix + slot.label if slot else "O")
        start += len(word) + 1
    return found


def marked(turn, mark="({})"):
    text = turn.text
    for slot in reversed(turn.slots):
        value = f"[{text[slot.start : slot.end]}]{mark.format(slot.label)}"
        text = text[: slot.start] + value + text[slot.end :]
    return text


def units(turn, offset):
    return len(turn.text[:offset].encode("utf-16-le")) // 2


def save(path, content):
    path.write_text(content, encoding="utf-8")
    return path


def save_table(path, header, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    return path


def save_lines(path, objects):
    return save(path, "".join(json.dumps(each) + "\n" for each in objects))


def tag_column(folder, turns, bare):
    rows = [[t.text, " ".join(tags(t, bare=bare)), "<div>".join(t.acts)] for t in turns]
    path = save_table(folder / "d.tsv", ["utterance", "annotation", "intent"], rows, "\t")
    return path, {"columns": {"slots": "annotation"}, "label_separator": "<div>"}


def inline(folder, turns):
    rows = [[marked(turn), "|".join(turn.acts)] for turn in turns]
    return save_table(folder / "d.csv", ["sentence", "label"], rows), {"inline_slots": True}


def conll(folder, turns):
    def block(turn):
        rows = enumerate(zip(turn.text.split(" "), tags(turn), strict=True), 1)
        words = "".join(f"{number}\t{word}\t{tag}\n" for number, (word, tag) in rows)
        return f"# text = {turn.text}\n# intent = {'|'.join(turn.acts)}\n{words}\n"

    return save(folder / "d.conll", "".join(map(block, turns))), {}


def conll_with_last_line(folder, turns):
    def block(turn):
        rows = zip(turn.text.split(" "), tags(turn), strict=True)
        return "".join(f"{word} {tag}\n" for word, tag in rows) + "#".join(turn.acts) + "\n\n"

    return save(folder / "d.txt", "".join(map(block, turns))), {"label_separator": "#"}


def seq_folder(folder, turns):
    save(folder / "seq.in", "".join(f"{turn.text}\n" for turn in turns))
    save(folder / "seq.out", "".join(" ".join(tags(turn)) + "\n" for turn in turns))
    save(folder / "label", "".join("|".join(turn.acts) + "\n" for turn in turns))
    return folder, {}


def rasa(folder, turns, mark="({})"):
    blocks = (
        f"- intent: {'+'.join(turn.acts)}\n  examples: |\n    - {marked(turn, mark)}\n"
        for turn in turns
    )
    parts = (f"- intent: {act}\n" for turn in turns for act in turn.acts)
    return save(folder / "d.yml", 'version: "3.1"\nnlu:\n' + "".join([*blocks, *parts])), {}


def label_studio_spans(turn, offset=lambda turn, at: at):
    return [
        {
            "start": offset(turn, slot.start),
            "end": offset(turn, slot.end),
            "text": turn.text[slot.start : slot.end],
            "labels": [slot.label],
        }
        for slot in turn.slots
    ]


def label_studio(folder, turns, **counting):
    def task(turn):
        values = [("intent", "choices", {"choices": turn.acts})]
        values += [("label", "labels", span) for span in label_studio_spans(turn, **counting)]
        result = [
            {"from_name": name, "to_name": "text", "type": kind, "value": value}
            for name, kind, value in values
        ]
        return {"data": {"text": turn.text}, "annotations": [{"result": result}]}

    tasks = [{"id": number} | task(turn) for number, turn in enumerate(turns, 1)]
    return save(folder / "d.json", json.dumps(tasks)), {}


def label_studio_csv(folder, turns):
    def row(turn):
        choice = turn.acts[0] if len(turn.acts) == 1 else json.dumps({"choices": turn.acts})
        return [choice, json.dumps(label_studio_spans(turn)) if turn.slots else "", turn.text]

    path = save_table(folder / "d.csv", ["intent", "label", "text"], map(row, turns))
    return path, {"columns": {"slots": "label"}}


def doccano(folder, turns):
    def line(turn):
        spans = [[units(turn, s.start), units(turn, s.end), s.label] for s in turn.slots]
        return {"text": turn.text, "cats": turn.acts, "entities": spans, "Comments": []}

    return save_lines(folder / "d.jsonl", map(line, turns)), {}


def token_records(turns):
    return [{"tokens": t.text.split(" "), "ner_tags": tags(t), "intent": t.acts} for t in turns]


def token_parquet(folder, turns):
    pq.write_table(pa.Table.from_pylist(token_records(turns)), folder / "d.parquet")
    return folder / "d.parquet", {}


def frame(_folder, turns):
    return pd.DataFrame(token_records(turns)), {}


def stored_frame(folder, turns):
    return store_frames(frame(folder, turns)[0]), {}


def sharegpt(folder, turns):
    def log(turn):
        labels = {key: each for key, each in turn.to_json().items() if key in ("acts", "slots")}
        said = {"from": "human", "value": turn.text, **labels}
        return {"conversations": [{"from": "system", "value": "Be brief."}, said]}

    return save(folder / "d.json", json.dumps(list(map(log, turns)))), {}


WRITERS = {
    "bio column": partial(tag_column, bare=False),
    "bare tag column": partial(tag_column, bare=True),
    "inline": inline,
    "conll": conll,
    "conll with the intent last": conll_with_last_line,
    "seq folder": seq_folder,
    "rasa": rasa,
    "rasa with objects": partial(rasa, mark='{{"entity": "{}", "value": "x"}}'),
    "label studio": label_studio,
    "label studio in utf-16 units": partial(label_studio, offset=units),
    "label studio csv": label_studio_csv,
    "doccano": doccano,
    "token parquet": token_parquet,
    "data frame": frame,
    "stored data frame": stored_frame,
    "sharegpt": sharegpt,
}
