"""How often induced spans are the tagger's noun chunks: python -m benchmarks.induction CORPUS

Every rate is an exact expectation: take a turn that has induced spans, draw one by its tally, and
see whether it is a chunk. The baselines put a span of the same length elsewhere in the same turn.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from dialsweep.phrases import Phrases, phrase_finder
from dialsweep.phrases.clauses import split_clauses
from dialsweep.phrases.words import Word, split_words
from dialsweep.readers import ReadOptions, read_dialogues

BATCH = 1000


def _windows(runs: Sequence[list[Word]], length: int) -> list[tuple[int, int]]:
    return [
        (first.start, last.end)
        for words in runs
        for first, last in zip(words, words[length - 1 :], strict=False)
    ]


def turn_rates(text: str, induced: Phrases, tagged: Phrases) -> dict[str, float]:
    chunks = {(start, end) for start, end, _ in tagged.spans}
    words, clauses = split_words(text), list(split_clauses(text))
    weights = [weight for _, _, weight in induced.spans]
    lengths = [sum(start <= word.start < end for word in words) for start, end, _ in induced.spans]

    def by_chance(runs: Sequence[list[Word]]) -> float:
        rates = [fmean(span in chunks for span in _windows(runs, length)) for length in lengths]
        return fmean(rates, weights)

    return {
        "induced": fmean([span[:2] in chunks for span in induced.spans], weights),
        "random": by_chance([words]),
        "random, within a clause": by_chance(clauses),
    }


def hit_rates(texts: list[str], induced: list[Phrases], tagged: list[Phrases]) -> dict[str, float]:
    turns = [
        turn_rates(*turn) for turn in zip(texts, induced, tagged, strict=True) if turn[1].spans
    ]
    return {name: fmean(turn[name] for turn in turns) for name in turns[0]} if turns else {}


@contextmanager
def _timed(stage: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{stage}: {cpu:.1f} s of CPU, {wall:.1f} s on the clock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a corpus name, such as convlab:kvret/train, or a file")
    dialogues = read_dialogues(parser.parse_args().corpus, ReadOptions())
    texts = [turn.text for dialogue in dialogues for turn in dialogue.turns]
    with _timed("tagging"):
        tagged = phrase_finder("tagger", texts)(texts)
    with _timed("induction"):
        find = phrase_finder("induced", texts)
    with _timed("parsing"):
        induced = [
            each for at in range(0, len(texts), BATCH) for each in find(texts[at : at + BATCH])
        ]
    print(f"turns: {len(texts)}, of which {sum(bool(p.spans) for p in induced)} have induced spans")
    for name, rate in hit_rates(texts, induced, tagged).items():
        print(f"{name}: {rate:.1%}")


if __name__ == "__main__":
    main()
