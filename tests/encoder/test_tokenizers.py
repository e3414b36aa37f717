"""A tokenizer that cannot reach its own vocabulary gets a warning, and advice that works."""

import json

import pytest

from dialsweep.messages.errors import InputError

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


def test_a_byte_level_tokenizer_without_its_merges_is_refused(model):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"Ġatousermy", "Ġa", "Ġat"]
    (model.folder / "tokenizer.json").unlink()
    (model.folder / "tokenizer_config.json").write_text('{"tokenizer_class": "RobertaTokenizer"}')
    (model.folder / "vocab.json").write_text(json.dumps({k: n for n, k in enumerate(tokens)}))
    with pytest.raises(InputError, match=r"vocab\.json.* cannot be used"):
        model.warnings()
    (model.folder / "merges.txt").write_text("#version: 0.2\nĠ a\nĠa t\n", "utf-8")
    assert model.warnings() == []
