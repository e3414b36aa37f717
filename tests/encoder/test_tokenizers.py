"""A tokenizer that cannot reach its own vocabulary gets a warning, and advice that works."""

import pytest
from transformers import RobertaTokenizer

PLAIN = ["table", "film", "ticket", "##s", "##ing", "7", "?"]


@pytest.fixture(autouse=True)
def _without_weights(model):
    """These vocabularies are too small to go with the encoder's embeddings."""
    model.config["model"]["init"] = "random"


@pytest.mark.parametrize(
    ("words", "given", "advice"),
    [
        (["Paris", "Monday", "NASA"], {}, {"do_lower_case": False}),
        (["Zürich", "für", "Köln"], {}, {"do_lower_case": False}),
        (["café", "mañana", "für"], {}, {"strip_accents": False}),
        (["पुणे", "जम्मू", "한국"], {}, {"strip_accents": False}),
        (["東京", "予約", "映画"], {}, {"tokenize_chinese_chars": False}),
        (["Paris", "東京"], {}, {"do_lower_case": False, "tokenize_chinese_chars": False}),
        ([], {"do_lower_case": False}, {"do_lower_case": True}),
    ],
)
def test_a_setting_that_is_named_ends_the_warning(model, words, given, advice):
    model.use_vocabulary(PLAIN + words)
    model.edit_json("tokenizer_config.json", **given)
    (warning,) = model.warnings()
    assert all(setting in warning for setting in advice)
    model.edit_json("tokenizer_config.json", **advice)
    assert model.warnings() == []


def test_pieces_that_chinese_bert_never_produces_get_no_warning(model):
    characters = list("你好我想订一张电影票")
    model.use_vocabulary(characters + [f"##{each}" for each in characters])
    model.edit_json("tokenizer_config.json", do_lower_case=False)
    assert model.warnings() == []


@pytest.mark.parametrize("has_merges", [True, False])
def test_a_byte_level_tokenizer_without_its_merges_gets_a_warning(model, has_merges):
    merges = [("Ġ", "a"), ("Ġa", "t"), ("Ġ", "t"), ("Ġt", "o")]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"Ġatousermy", *map("".join, merges)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    RobertaTokenizer(vocabulary, merges if has_merges else []).save_pretrained(model.folder)
    assert ["files are whole" in each for each in model.warnings()] == (
        [] if has_merges else [True]
    )
