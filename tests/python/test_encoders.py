import json

import numpy as np
import pytest
from helpers import ENCODERS, FIXTURES, assert_close, read_tensors

from ckernel_llm import CutWarning, InputError, LoadError, Model


def reference(name):
    """The model, its cases, and sentence-transformers' tensors for them."""
    folder = ENCODERS / name
    cases = json.loads((folder / "expected.json").read_text())["inputs"]
    return Model(folder, dtype="fp32"), cases, read_tensors(folder / "expected.safetensors")


@pytest.mark.filterwarnings("ignore::ckernel_llm.CutWarning")
@pytest.mark.parametrize("name", ["bert", "xlm_roberta", "embedding_gemma", "qwen3_embedder"])
def test_vectors_are_those_of_sentence_transformers(name):
    model, cases, expected = reference(name)
    vectors = [model.embed(case.pop("input"), **case) for case in cases]
    assert_close(vectors, expected["results"])
    assert (model.kind, model.dimensions) == ("embedder", expected["results"].shape[1])


def test_a_cut_is_reported():
    model, cases, expected = reference("bert")
    texts = [case["input"] for case in cases[:5]]
    with pytest.warns(CutWarning, match="1 of 5 inputs were cut to 48 tokens: index 4$") as caught:
        vectors = model.embed(texts)
    assert (caught[0].filename, model.max_length) == (__file__, 48)
    details = model.embed(texts, details=True)
    assert np.array_equal(details.vectors, vectors)
    assert details.tokens.tolist() == np.diff(expected["spans"][:5]).ravel().tolist()
    assert details.cut.tolist() == [0, 0, 0, 0, len(model.tokenize(texts[4])) - 48]
    assert model.embed(texts[0], max_length=4, details=True).tokens.tolist() == [4]


def test_any_list_of_texts_gives_the_same_bits_in_the_same_order():
    model = Model(ENCODERS / "bert")
    texts = ["a dog", "", "the\0 fox runs"]
    alone = np.stack([model.embed(text) for text in texts])
    for given in (tuple(texts), iter(texts), np.array(texts)):
        assert np.array_equal(model.embed(given), alone)
    assert np.array_equal(model.embed(texts * 700), np.tile(alone, (700, 1)))
    assert (model.embed([]).shape, alone.dtype) == ((0, 32), np.float32)


def test_vectors_can_be_shortened():
    model, cases, expected = reference("bert")
    start = expected["results"][0, :8]
    assert_close(model.embed(cases[0]["input"], dimensions=8, normalize=True), start / np.linalg.norm(start))


@pytest.mark.parametrize("name", ["bert_reranker", "qwen3-reranker"])
def test_documents_are_ranked_by_the_scores_of_sentence_transformers(name):
    model, cases, expected = reference(name)
    query, document = cases[0]["input"]
    assert_close(model.rerank(query, [document])[0].score, expected["results"][0])
    assert_close(model.rerank(query, [document], raw_scores=True)[0].score, expected["logits"][0])

    documents = ["the dog", document, "a fox", "the dog"]
    scores = [model.rerank(query, [each])[0].score for each in documents]
    order = sorted(range(4), key=lambda index: -scores[index])
    ranking = model.rerank(query, documents)
    assert [(each.index, each.score, each.document) for each in ranking] == [
        (index, scores[index], documents[index]) for index in order
    ]
    assert (model.rerank(query, documents, top_k=2), model.rerank(query, [])) == (ranking[:2], [])


def test_labels_have_the_scores_of_sentence_transformers():
    model, cases, expected = reference("bert_classifier")
    labels = list(json.loads((ENCODERS / "bert_classifier/config.json").read_text())["id2label"].values())
    firsts, seconds = zip(*(case["input"] for case in cases[:4]), strict=True)
    with pytest.warns(CutWarning):
        results = model.classify(firsts, seconds)
    assert_close([[each.scores[label] for label in labels] for each in results], expected["results"][:4])
    assert [each.label for each in results] == [labels[row.argmax()] for row in expected["results"][:4]]
    assert [each.cut > 0 for each in results] == [False, False, False, True]
    assert (model.classify(firsts[0], seconds[0]), model.labels) == (results[0], labels)
    with pytest.raises(InputError, match="use classify"):
        model.rerank("a", ["b"])
    with pytest.raises(InputError, match="2 texts, but 1"):
        model.classify(["a", "b"], ["c"])


def test_an_encoders_graph_runs_on_arrays():
    model, cases, expected = reference("bert")
    count = len(model.tokenize(cases[0]["input"]))
    inputs = {name: expected[name][:count] for name in model.inputs} | {"spans": [[0, count]]}
    assert_close(model.run(inputs)["hidden"], expected["hidden"][:count])


def test_the_task_chooses_what_a_causal_model_does():
    assert Model(ENCODERS / "qwen3_embedder", task="generate").kind == "generator"
    assert Model(FIXTURES / "models/qwen3", task="embed").kind == "embedder"
    with pytest.raises(LoadError, match="encoder"):
        Model(ENCODERS / "bert", task="generate")


@pytest.mark.parametrize(
    ("texts", "options", "kind", "words"),
    [
        (["a", None], {}, TypeError, "text 1 must be a str, not NoneType"),
        (b"a", {}, TypeError, "not bytes"),
        (["a", "\udc80"], {}, InputError, "text 1 has half a surrogate"),
        ("a", {"prompt_name": "absent"}, InputError, "absent"),
        ("a", {"prompt": "b", "prompt_name": "query"}, InputError, "exclude each other"),
        ("a", {"dimensions": 33}, InputError, "33"),
        ("a", {"max_length": 0}, InputError, "max_length is 0"),
    ],
)
def test_bad_input_is_refused(texts, options, kind, words):
    with pytest.raises(kind, match=words):
        Model(ENCODERS / "bert").embed(texts, **options)
