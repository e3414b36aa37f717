import pytest

from dialsweep.messages.errors import InputError
from dialsweep.phrases import phrase_finder
from dialsweep.phrases.induced import Budget, induce
from dialsweep.phrases.words import split_words


def found(text):
    (phrases,) = phrase_finder("tagger", [])([text])
    return [text[a:b] for a, b in phrases.verbs], [text[a:b] for a, b, _ in phrases.spans]


@pytest.mark.parametrize(
    ("text", "verbs", "chunks"),
    [
        ("I want to book a cheap hotel.", ["want", "book"], ["a cheap hotel"]),
        ("Book a table for tonight", ["Book"], ["a table", "tonight"]),
        ("Thanks! Please schedule my visit.", ["schedule"], ["my visit"]),
        ("I need the book", ["need"], ["the book"]),
        ("I’d like that room", ["like"], ["that room"]),
        ("We don't need it", ["do", "need"], []),
        ("What's my sister's address?", ["'s"], ["my sister's address"]),
        ("It has 1 stop, at 9:40 am, for $80", ["has"], ["1 stop", "9:40 am", "$80"]),
        ("Yes, all right. Bye", [], []),
        ("谢谢，我想找一家酒店", ["想", "找"], ["一家酒店"]),
        ("这个景点的门票是30元", ["是"], ["这个景点", "门票", "30元"]),
        ("帮我查一下电话", ["帮", "查"], ["电话"]),
        ("我想去 Apple Store", ["想", "去"], ["Apple Store"]),
        ("I want to visit 北京 😀\u00a0tomorrow", ["want", "visit"], ["北京", "tomorrow"]),
        ("", [], []),
    ],
)
def test_verbs_and_chunks(text, verbs, chunks):
    assert found(text) == (verbs, chunks)


def test_a_long_chunk_keeps_its_head():
    assert found("the " + "hotel " * 20 + "room")[1] == ["hotel " * 9 + "room"]
    assert found("北京" * 20 + "酒店")[1] == ["北京" * 4 + "酒店"]


def test_words_keep_numbers_and_hyphens_whole_and_split_clitics():
    words = split_words("Can't do one-way at 5:30 p.m. or 6 o'clock,去A1")
    wanted = "Ca n't do one-way at 5:30 p.m. or 6 o'clock , 去 A1"
    assert " ".join(word.text for word in words) == wanted


FOREIGN = {
    "German": ["Ich möchte ein Taxi", "Wann fährt der nächste Zug?", "Wo ist mein Paket?", "danke"],
    "French": ["Je voudrais réserver une table", "Annulez mon vol de demain", "oui merci"],
    "Russian": ["Я хочу заказать столик", "Где мой заказ сейчас"],
    "Hindi": ["मुझे दो लोगों के लिए टेबल चाहिए"],
    "Japanese": ["東京のホテルを予約したいです"],
}


@pytest.mark.parametrize("language", FOREIGN)
def test_another_language_is_refused_with_the_way_out(language):
    texts = [*FOREIGN[language], "I want to book a hotel"]
    with pytest.raises(InputError, match="noun_phrases: induced"):
        phrase_finder("tagger", texts)
    induced = induce(texts, Budget(grammars=1, steps=1))(FOREIGN[language])
    assert induced[0].spans
    assert not any(each.verbs for each in induced)


def test_a_foreign_turn_among_english_ones_is_not_tagged():
    english = [f"book gate {n} at ljubljana" for n in range(20)] + ["play zvooq lastfm on my hifi"]
    german, *others = phrase_finder("tagger", english + FOREIGN["German"])(
        [FOREIGN["German"][0], *english]
    )
    assert (german.verbs, german.spans) == ([], [])
    assert all(each.spans for each in others)
