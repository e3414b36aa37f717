"""Writes the quick start's synthetic corpus: python scripts/make_quickstart_corpus.py [FOLDER]

A dialogue is a walk through a booking. Each turn is one or two moves, and each move is a template
in which (a|b) is a choice and {slot} is a value. Some wordings belong to several moves, so only
the turn before tells their acts apart.
"""

import json
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dialsweep.core.dialogue import SPEAKERS, Dialogue, Slot, Speaker, Turn

SEED = 0
FOLDER = Path(__file__).parents[1] / "dialsweep" / "quickstart"
SIZES = {
    "cinema.train": 60,
    "restaurant.unlabeled": 60,
    "restaurant.dev": 40,
    "restaurant.test": 60,
}
TURNS = range(6, 11)
OWN_WORDING = 0.45
"""How often a move is worded in its domain's own way, where the domain has one."""

ACTS = {
    "greet": "greeting",
    "want": "start_booking",
    "want_with": "start_booking inform",
    "ask_date": "request",
    "ask_time": "request",
    "ask_people": "request",
    "tell_date": "inform",
    "tell_time": "inform",
    "tell_people": "inform",
    "offer": "offer",
    "accept": "affirm",
    "refuse": "negate",
    "other": "request_alternative",
    "confirm": "confirm",
    "succeed": "notify_success",
    "fail": "notify_failure",
    "thank": "thank_you",
    "leave": "goodbye",
    "acknowledge": "",
}

SHARED = {
    "greet": ["(Hi|Hello|Hey)(| there).", "Good (morning|afternoon|evening)."],
    "want": [
        "I (want|need|would like) to (book|reserve|get) {thing}.",
        "(Can|Could) you (book|find|get) me {thing}?",
    ],
    "want_with": [
        "I (want|need|would like) to (book|reserve|get) {thing} (for {people}|{date}|at {time}).",
        "(Please book|Find me|Get us) {thing} (at {time}|{date}|for {people}).",
    ],
    "ask_date": ["(Which|What) day (would you like|suits you|is it for)?", "And the date?"],
    "ask_time": ["(What|Which) time (would you like|suits you|works)?", "Around what time?"],
    "ask_people": ["(For how many|How many) (people|of you)?", "How many are (coming|going)?"],
    "tell_date": ["{date}(|, please).", "(Make it|We want to go|Let's say) {date}."],
    "tell_time": ["{time}(|, please).", "(Around|Make it|Let's say|How about) {time}."],
    "tell_people": ["{people}(| of us| people).", "(There are|We are|Make it) {people}."],
    "offer": [
        "(How about|What about|Would you like) {name} at {time}?",
        "(I found|There is) {name} at {time}.",
        "{name} at {time}(|, then)?",
    ],
    "accept": [
        "(Yes|Yeah|Yep)(|, please|, that works|, that's right).",
        "(Sure|Sounds good|That works|Correct).",
        "(Okay|All right|Great|Fine).",
    ],
    "refuse": ["(No|Nope|Not that one).", "(No, that|That) (won't work|is no good|is too late)."],
    "other": ["(Is there|Do you have) (anything|something) else?", "What else is there?"],
    "confirm": [
        "(To confirm|Just to check|So): {name} at {time} for {people}(|, right)?",
        "You want {name} {date} at {time}, (correct|is that right)?",
        "{name} at {time}(|, then)?",
    ],
    "succeed": [
        "(Done|All set), your booking (is confirmed|went through|is made).",
        "I have (booked|reserved) {name} (for you|at {time}).",
    ],
    "fail": [
        "(Sorry|Unfortunately), (nothing is available|I found nothing|that is not possible).",
        "I (could not|was unable to) (book|get) (that|it).",
    ],
    "thank": ["(Thanks|Thank you)(| a lot| so much| for the help).", "I appreciate it."],
    "leave": ["(Bye|Goodbye)(| for now).", "(Have a good day|See you|Take care)."],
    "acknowledge": ["(Okay|All right|Great|Fine).", "(I see|Hmm|Noted|Got it)."],
}

CINEMA = {
    "want": ["(We feel like|I am in the mood for) a (movie|film).", "I need (movie|cinema) seats."],
    "want_with": [
        "(I want|We would like) to (see|watch) {name}(| {date}).",
        "{people} tickets for {name}, please.",
    ],
    "ask_date": ["When do you want to (see|watch) it?", "Tell me the day of the show."],
    "ask_time": ["Which (showing|screening) do you (want|prefer)?", "Pick a show time, please."],
    "ask_people": ["How many (tickets|seats)(| do you need)?", "Tell me the number of tickets."],
    "tell_time": ["The {time} (show|screening).", "We can be at the cinema by {time}."],
    "tell_people": ["{people} (tickets|seats)(|, please)."],
    "offer": ["{name} (is playing|is showing|starts) at {time}.", "The next show is at {time}."],
    "accept": ["(Yes, buy|Go ahead and buy) the tickets.", "I would love to see that."],
    "refuse": ["I have (already seen|no interest in) that film."],
    "other": ["What (else|other film) is (playing|on)?", "Show me another screening."],
    "confirm": ["{people} tickets for {name} at {time}. Shall I buy them?"],
    "succeed": ["Your (tickets|seats) are (purchased|paid for).", "I bought {people} tickets."],
    "fail": ["That (show|screening) is sold out.", "There are no (seats|tickets) left."],
    "leave": ["(Bye, time|Off we go) for popcorn."],
}

RESTAURANT = {
    "want": ["(We are looking for|I am after) a place to eat.", "I need a (dinner|lunch) spot."],
    "want_with": [
        "(I want|We would like) to (eat|dine) at {name}(| {date}).",
        "A table for {people} at {name}, please.",
    ],
    "ask_date": ["When will you be (dining|joining us)?", "I need a date for the table."],
    "ask_time": ["When should the table be ready?", "Let me know your arrival time."],
    "ask_people": ["How (large|big) is your party?", "How many (guests|diners) should I put down?"],
    "tell_time": ["(Dinner|A table) at {time}.", "We will be hungry by {time}."],
    "tell_people": ["(A party of|A table for) {people}.", "{people} (guests|adults)."],
    "offer": ["{name} (has a table|can seat you|has an opening) at {time}.", "Try {name}."],
    "accept": ["(Yes, hold|Go ahead and hold) the table.", "That sounds delicious."],
    "refuse": ["(I don't like|We are tired of) their (food|menu)."],
    "other": ["(Any other|Is there a different) (place|restaurant)?", "Find somewhere else."],
    "confirm": ["A table for {people} at {name}, {time}. Shall I reserve it?"],
    "succeed": ["Your table is (reserved|waiting).", "{name} is expecting you at {time}."],
    "fail": ["(They are|The restaurant is) (fully booked|closed then).", "No tables are free."],
    "leave": ["(Bye, time|Off we go) for dinner."],
}

VALUES = {
    "date": "today|tonight|tomorrow|this Friday|this Saturday|next Monday|next Tuesday|this Sunday",
    "time": "noon|1 pm|2:30|5 pm|5:45|6 pm|6:30 pm|7 pm|7:15|8 pm|8:30|9 pm",
    "people": "two|three|four|five|six|2|3|4|5|8",
}


@dataclass(frozen=True)
class Domain:
    wordings: dict[str, list[str]]
    things: str
    names: str


DOMAINS = {
    "cinema": Domain(
        CINEMA,
        "tickets|movie tickets|seats",
        "Paper Comet|The Last Ferry|Winter Signal|Tin Harbor|Night Orchard|Slow Thunder|Glass Fox",
    ),
    "restaurant": Domain(
        RESTAURANT,
        "a table|dinner|a restaurant",
        "Copper Spoon|The Blue Fig|Casa Verde|Little Lantern|Salt Garden|Olive Corner|Red Kettle",
    ),
}


def _ending(rng: random.Random) -> Iterator[list[str]]:
    yield ["succeed"] if rng.random() < 0.75 else ["fail"]
    if rng.random() < 0.85:
        yield rng.choice([["thank"], ["thank", "leave"], ["acknowledge"], ["leave"]])
        if rng.random() < 0.4:
            yield ["leave"]


def _moves(rng: random.Random) -> Iterator[list[str]]:
    """The moves of each turn. The user speaks first, and the speakers alternate."""
    yield ["greet"] * (rng.random() < 0.35) + [rng.choice(["want", "want_with"])]
    for slot in rng.sample(sorted(VALUES), rng.choice([0, 1, 1, 2])):
        yield [f"ask_{slot}"]
        yield [f"tell_{slot}"]
    yield ["fail"] * (rng.random() < 0.25) + ["offer"]
    if rng.random() < 0.6:
        yield rng.choice([["refuse"], ["other"], ["refuse", "other"], ["refuse", "tell_time"]])
        yield ["offer"]
    yield ["accept"] + ["thank"] * (rng.random() < 0.15)
    if rng.random() < 0.6:
        yield ["confirm"]
        yield ["accept"]
    yield from _ending(rng)


def _template(rng: random.Random, domain: Domain, move: str) -> str:
    own = move in domain.wordings and rng.random() < OWN_WORDING
    template = rng.choice((domain.wordings if own else SHARED)[move])
    template = template.replace("{thing}", f"({domain.things})")
    return re.sub(r"\((.*?)\)", lambda match: rng.choice(match[1].split("|")), template)


def _fill(template: str, values: dict[str, str]) -> tuple[str, tuple[Slot, ...]]:
    text, slots = "", []
    for place, part in enumerate(re.split(r"\{(\w+)\}", template)):
        if place % 2:
            slots.append(Slot(part, len(text), len(text) + len(values[part])))
        text += values[part] if place % 2 else part
    return text[0].upper() + text[1:], tuple(slots)


def _turn(
    rng: random.Random, domain: Domain, speaker: Speaker, moves: list[str], values: dict[str, str]
) -> Turn:
    text, slots = _fill(" ".join(_template(rng, domain, move) for move in moves), values)
    acts = sorted({act for move in moves for act in ACTS[move].split()})
    return Turn(speaker, text, tuple(acts), slots)


def _turns(rng: random.Random, domain: Domain) -> Iterator[Turn]:
    choices = {**VALUES, "name": domain.names}
    values = {slot: rng.choice(listed.split("|")) for slot, listed in choices.items()}
    for place, moves in enumerate(_moves(rng)):
        if {"refuse", "other", "fail"} & set(moves):
            for slot in ("name", "time"):
                values[slot] = rng.choice(sorted(set(choices[slot].split("|")) - {values[slot]}))
        yield _turn(rng, domain, SPEAKERS[place % 2], moves, values)


def _dialogues(rng: random.Random, name: str, seen: set[tuple[str, ...]]) -> list[Dialogue]:
    domain, split = name.split(".")
    dialogues: list[Dialogue] = []
    while len(dialogues) < SIZES[name]:
        turns = tuple(_turns(rng, DOMAINS[domain]))
        texts = tuple(turn.text for turn in turns)
        if len(turns) in TURNS and texts not in seen:
            seen.add(texts)
            dialogue = Dialogue(f"synthetic-{domain}-{split}-{len(dialogues):02}", turns)
            dialogues.append(dialogue.without_labels() if split == "unlabeled" else dialogue)
    return dialogues


def write_corpus(folder: Path) -> None:
    rng = random.Random(SEED)
    seen: set[tuple[str, ...]] = set()
    folder.mkdir(parents=True, exist_ok=True)
    for name in SIZES:
        lines = [json.dumps(dialogue.to_json()) + "\n" for dialogue in _dialogues(rng, name, seen)]
        (folder / f"{name}.jsonl").write_bytes("".join(lines).encode())


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
