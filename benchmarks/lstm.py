"""The LSTM that the act-tagging paper compares with, on GSim: python -m benchmarks.lstm

It stands in for the tagger of Paul et al. (2019), whose scores that paper quotes without describing
it, so the design and the sizes here are our choice. A bidirectional LSTM reads each turn, and a
second LSTM reads the earlier turns' vectors. The acts are predicted from both, and from the
speaker. The word vectors start at random.
"""

import argparse
import copy
import re
from collections import Counter
from itertools import groupby
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence, pad_sequence

from benchmarks.shifts.predictions import Decider, Example, examples_of, f1, labels_of, targets

DIRECTIONS = {"GMov→GRes": ("sim-M", "sim-R"), "GRes→GMov": ("sim-R", "sim-M")}
PUBLISHED = {"GMov→GRes": (91.4, 75.1), "GRes→GMov": (89.2, 85.0)}
"""The source and target F1 in Table 1 of Yavuz et al. (2020)."""
WORD_WIDTH, TURN_WIDTH, DIALOGUE_WIDTH = 300, 128, 256
BATCH_DIALOGUES, MOST_EPOCHS, PATIENCE = 10, 30, 3
UNKNOWN = 0


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text.lower())


def _dialogues(examples: list[Example]) -> list[list[Example]]:
    return [list(turns) for _, turns in groupby(examples, lambda each: each.dialogue)]


class Tagger(nn.Module):
    """Knows the words that occur at least twice in training, so that it learns the unknown word."""

    def __init__(self, train: list[Example]) -> None:
        super().__init__()
        counts = Counter(word for each in train for word in _words(each.text))
        known = sorted(word for word, count in counts.items() if count > 1)
        self.numbers = {word: number for number, word in enumerate(known, UNKNOWN + 1)}
        self.labels = labels_of(train)
        self.embedding = nn.Embedding(len(known) + 1, WORD_WIDTH)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.turns = nn.LSTM(WORD_WIDTH, TURN_WIDTH, bidirectional=True)
        self.dialogue = nn.LSTM(2 * TURN_WIDTH, DIALOGUE_WIDTH, batch_first=True)
        self.dropout = nn.Dropout(0.3)
        self.head = nn.Linear(2 * TURN_WIDTH + DIALOGUE_WIDTH + 1, len(self.labels))

    def forward(self, dialogues: list[list[Example]]) -> Tensor:
        """[turns, labels] logits, for all the turns of the dialogues in order."""
        turns = [turn for dialogue in dialogues for turn in dialogue]
        words = [[self.numbers.get(word, UNKNOWN) for word in _words(t.text)] for t in turns]
        packed = pack_sequence([torch.tensor(each or [UNKNOWN]) for each in words], False)
        _, (ends, _) = self.turns(packed._replace(data=self.dropout(self.embedding(packed.data))))
        own, lengths = torch.cat(tuple(ends), dim=1), list(map(len, dialogues))
        states, _ = self.dialogue(pad_sequence(own.split(lengths), batch_first=True))
        before = functional.pad(states, (0, 0, 1, 0))  # each turn gets the state before it
        context = torch.cat([row[:length] for row, length in zip(before, lengths, strict=True)])
        speaker = torch.tensor([[float(turn.speaker == "user")] for turn in turns])
        return self.head(torch.cat([self.dropout(torch.cat([own, context], 1)), speaker], dim=1))

    @torch.no_grad()
    def f1(self, examples: list[Example]) -> float:
        dialogues = _dialogues(examples)
        logits = [self.eval()(dialogues[at : at + 64]) for at in range(0, len(dialogues), 64)]
        probabilities = torch.cat(logits).sigmoid().numpy()
        return f1(examples, Decider(self.labels).decide(probabilities))


def train_tagger(train: list[Example], dev: list[Example], seed: int) -> Tagger:
    """Returns the tagger of the epoch that was best on dev."""
    torch.manual_seed(seed)
    tagger, dialogues, scores = Tagger(train), _dialogues(train), []
    optimizer = torch.optim.Adam(tagger.parameters(), 3e-3)
    for epoch in range(MOST_EPOCHS):
        for numbers in torch.randperm(len(dialogues)).split(BATCH_DIALOGUES):
            batch = [dialogues[number] for number in numbers]
            right = targets([turn for each in batch for turn in each], tagger.labels)
            logits = tagger.train()(batch)
            optimizer.zero_grad()
            functional.binary_cross_entropy_with_logits(
                logits, torch.tensor(right) * 1.0
            ).backward()
            optimizer.step()
        scores.append(tagger.f1(dev))
        if np.argmax(scores) == epoch:
            best = copy.deepcopy(tagger)
        elif epoch - np.argmax(scores) >= PATIENCE:
            break
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--on", choices=("dev", "test"), default="dev", help="the set to score")
    given = parser.parse_args()
    print(f"| F1 on {given.on} | Source | Target | Target, by seed | The paper's, on test |")
    print("|---|---|---|---|---|")
    for name, (source, target) in DIRECTIONS.items():
        train, dev = examples_of(f"gsim:{source}/train"), examples_of(f"gsim:{target}/dev")
        taggers = [train_tagger(train, dev, seed) for seed in range(given.seeds)]
        scored = (examples_of(f"gsim:{domain}/{given.on}") for domain in (source, target))
        old, new = ([100 * tagger.f1(each) for tagger in taggers] for each in scored)
        seeds, paper = ", ".join(f"{each:.1f}" for each in new), "{} / {}".format(*PUBLISHED[name])
        print(f"| {name} | {fmean(old):.1f} | {fmean(new):.1f} | {seeds} | {paper} |", flush=True)


if __name__ == "__main__":
    main()
