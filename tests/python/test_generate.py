import json
import math
import pickle
import shutil
import types

import numpy as np
import pytest
from helpers import END, FIXTURES, START, THINK_END, assert_close, ids_of, log_softmax, read_tensors

import ckernel_llm
from ckernel_llm import ContextError, InputError, Model

COLOUR = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "green"]}, "dark": {"type": "boolean"}},
    "required": ["colour", "dark"],
    "additionalProperties": False,
}
PAINT = {"name": "paint", "description": "Paints it.", "parameters": COLOUR}
HELLO = [{"role": "user", "content": "Hello"}]


def is_colour(value):
    return (
        value.keys() == {"colour", "dark"}
        and value["colour"] in ("red", "green")
        and type(value["dark"]) is bool
    )


def test_greedy_tokens_and_their_logprobs_are_those_of_transformers(model, expected):
    answer = model.generate(expected["prompt"], max_tokens=np.int64(12), temperature=0, top_logprobs=3)
    assert answer.tokens == expected["greedy"].tolist()
    assert (answer.finish_reason, answer.text) == ("length", model.detokenize(answer.tokens))
    first = log_softmax(expected["logits"][-1])
    assert list(answer.top_logprobs[0]) == np.argsort(-first)[:3].tolist()
    assert_close(answer.logprobs[0], first.max())
    assert pickle.loads(pickle.dumps(answer)) == answer


def test_a_text_is_a_users_message_unless_it_is_raw(model):
    def prompt_of(prompt, **settings):
        return model.generate(prompt, max_tokens=1, **settings).prompt_tokens

    chat = [START, *ids_of("user\nHello"), END, *ids_of("\n"), START, *ids_of("assistant\n")]
    assert prompt_of("Hello") == prompt_of(HELLO) == model.tokenize(HELLO) == chat
    assert prompt_of("Hello", system="Be") == [START, *ids_of("system\nBe"), END, *ids_of("\n"), *chat]
    assert prompt_of("Hello", raw=True) == ids_of("Hello")
    assert prompt_of("<|im_end|>").count(END) == 1


def test_a_list_gives_what_each_prompt_gives_alone(model):
    prompts = ["One", HELLO, [1, 2, 3], np.arange(9), *(f"Say {number}" for number in range(20))]
    settings = {"max_tokens": 6, "temperature": 1.5, "seed": 5}
    assert model.generate(iter(prompts), **settings) == [model.generate(each, **settings) for each in prompts]
    assert model.generate([]) == []


def test_the_seed_of_an_answer_repeats_it(model):
    settings = {"max_tokens": 20, "temperature": 5, "ignore_eos": True}
    answers = model.generate(["Hi"] * 8, **settings)
    assert len({answer.text for answer in answers}) > 1
    assert all(model.generate("Hi", seed=answer.seed, **settings) == answer for answer in answers)


def test_a_stop_string_and_the_end_of_a_turn_end_the_text(model):
    whole = model.generate("abc", raw=True, max_tokens=12).text
    stopped = model.generate("abc", raw=True, max_tokens=12, stop=[whole[-2:]])
    assert (stopped.text, stopped.finish_reason) == (whole[: whole.index(whole[-2:])], "stop")
    ended = model.generate("abc", logit_bias={np.int32(END): 100})
    assert (ended.tokens, ended.text, ended.finish_reason) == ([END], "", "stop")


def test_the_deltas_of_each_prompt_add_up_to_its_answer(model):
    prompts, settings = ["a", "bb", "ccc"], {"max_tokens": 9, "temperature": 2, "seed": 1}
    stream = model.generate(prompts, stream=True, **settings)
    deltas = list(stream)
    assert stream.result() == model.generate(prompts, **settings)
    for index, answer in enumerate(stream.result()):
        own = [delta for delta in deltas if delta.index == index]
        assert "".join(map(str, own)) == answer.text
        assert [token for delta in own for token in delta.tokens] == answer.tokens
        assert [delta.finish_reason for delta in own] == [None] * (len(own) - 1) + [answer.finish_reason]


def test_a_schema_holds_as_a_dict_and_as_a_class(model):
    class Colour(types.SimpleNamespace):
        model_json_schema = classmethod(lambda cls: COLOUR)
        model_validate_json = classmethod(lambda cls, text: cls(**json.loads(text)))

    assert all(is_colour(each.parsed) for each in model.generate(["Hi"] * 4, schema=COLOUR, temperature=3))
    assert is_colour(vars(model.generate("Hi", schema=Colour).parsed))
    with pytest.raises(InputError, match="finish_reason is 'length'"):
        _ = model.generate("Hi", schema=COLOUR, max_tokens=3).parsed


def test_a_call_streams_and_goes_back_into_the_conversation(model):
    stream = model.generate(HELLO, tools=[PAINT], tool_choice="paint", parallel_tool_calls=False, stream=True)
    pieces = [piece for delta in stream for piece in delta.tool_calls]
    answer = stream.result()
    (call,) = answer.tool_calls
    assert (answer.finish_reason, answer.content, call.name) == ("tool_calls", "", "paint")
    assert is_colour(call.arguments)
    assert {(piece.index, piece.id, piece.name) for piece in pieces} == {(0, call.id, "paint")}
    assert len(pieces) > 1 and "".join(piece.arguments_json for piece in pieces) == call.arguments_json

    chat = [*HELLO, answer.message, {"role": "tool", "tool_call_id": call.id, "content": "Done"}]
    prompt = model.detokenize(model.generate(chat, tools=[PAINT], max_tokens=1).prompt_tokens)
    assert json.dumps({"name": "paint", "arguments": call.arguments}) in prompt


def test_reasoning_is_apart_from_the_content(model):
    letters = dict.fromkeys([*ids_of("ab"), THINK_END], 100)
    settings = {
        "chat_template_kwargs": {"opening": "<think>\n"},
        "logit_bias": letters,
        "temperature": 5,
        "max_tokens": 30,
    }
    streams = [model.generate("Hi", stream=True, seed=seed, **settings) for seed in range(5)]
    for stream in streams:
        deltas, answer = list(stream), stream.result()
        assert answer.reasoning == answer.text.partition("</think>")[0]
        assert "".join(delta.reasoning for delta in deltas) == answer.reasoning
        assert "".join(delta.content for delta in deltas) == answer.content
    assert any(stream.result().reasoning and stream.result().content for stream in streams)


def test_scores_are_those_of_transformers(model, expected):
    tokens = expected["prompt"].tolist()
    logprobs = log_softmax(expected["logits"])[np.arange(len(tokens) - 1), tokens[1:]]
    whole = model.score(tokens)
    assert_close(whole.logprobs, logprobs)
    assert_close(whole.perplexity, math.exp(-logprobs.mean()))
    short, long = model.score([tokens[30:33], tokens[30:]], prompt=tokens[:30])
    assert (short.tokens, long.tokens) == (tokens[30:33], tokens[30:])
    assert_close([short.logprob, long.logprob], [logprobs[29:32].sum(), logprobs[29:].sum()])


def test_a_text_is_scored_after_a_text_or_a_chat(model):
    assert model.score("cd", prompt="ab") == model.score(ids_of("cd"), prompt=ids_of("ab"))
    assert model.score("cd", prompt=HELLO) == model.score(ids_of("cd"), prompt=model.tokenize(HELLO))
    assert model.score("", prompt="ab").logprob == 0


def test_messages_are_only_the_prompt_of_a_score(model):
    with pytest.raises(InputError, match="give them as the prompt"):
        model.score([{"role": "user", "content": "Hi"}])


def test_an_adapter_applies_to_its_own_calls_as_in_peft(model, chat_folder):
    def check(scorer, folder, **options):
        peft = read_tensors(folder / "expected.safetensors")
        tokens = peft["prompt"]
        logprobs = log_softmax(peft["logits"])
        assert_close(
            scorer.score(tokens, **options).logprobs, logprobs[np.arange(len(tokens) - 1), tokens[1:]]
        )
        assert_close(
            scorer.generate(tokens, max_tokens=1, logprobs=True, **options).logprobs, logprobs[-1].max()
        )

    before = model.score("Hello")
    folders = [FIXTURES / "adapters" / name for name in ("all_linear", "saved_embedding")]
    for folder in folders * 2:
        check(model, folder, adapter=folder)
    assert model.score("Hello") == before
    adapted = Model(chat_folder, adapter=folders[0], dtype="fp32")
    check(adapted, folders[0])
    with pytest.raises(InputError, match="takes only one"):
        adapted.generate("Hi", adapter=folders[1])


def test_a_stream_outlives_the_place_of_its_adapter_but_not_its_model(model, tmp_path):
    copies = [shutil.copytree(FIXTURES / "adapters/all_linear", tmp_path / str(index)) for index in range(6)]
    streams = [model.generate("Hi", max_tokens=3, adapter=copy, stream=True) for copy in copies]
    assert streams[0].result() == streams[-1].result()
    model.close()
    with pytest.raises(ckernel_llm.ClosedError):
        streams[1].result()


def test_the_context_grows_unless_it_is_given(model, chat_folder):
    prompts = ["ab", "xyz" * 1400, "cd"]
    answers = model.generate(prompts, raw=True, max_tokens=3)
    assert answers == Model(chat_folder, dtype="fp32", context=5000).generate(prompts, raw=True, max_tokens=3)
    narrow = Model(chat_folder, context=10)
    assert narrow.generate("abc", raw=True).finish_reason == "context"
    with pytest.raises(ContextError, match="prompt 1: the prompt has 4200 tokens"):
        narrow.generate(prompts, raw=True)


def test_an_answer_without_a_limit_is_as_long_after_the_context_has_grown(model):
    model.generate([1], max_tokens=5000, stop=list(map(chr, range(32, 127))))
    answer = model.generate("a" * 4000, ignore_eos=True)
    assert (len(answer.tokens), answer.finish_reason) == (2048, "context")


def test_a_draft_changes_no_token(chat_folder, expected):
    drafted = Model(chat_folder, dtype="fp32", draft=chat_folder, reproducible=True)
    assert drafted.generate(expected["prompt"], max_tokens=12).tokens == expected["greedy"].tolist()


def test_tokens_are_those_of_the_tokenizer(model):
    assert model.tokenize("a b<|im_end|>") == [*ids_of("a b"), END]
    assert model.tokenize("<|im_end|>", literal=True) == ids_of("<|im_end|>")
    assert model.detokenize(np.array([*ids_of("a b"), END])) == "a b"
    assert (model.tokenize(""), model.detokenize([])) == ([], "")


@pytest.mark.parametrize(
    ("prompt", "settings", "kind", "words"),
    [
        ("a", {"max_new_tokens": 1}, TypeError, "unexpected keyword argument 'max_new_tokens'"),
        (b"a", {}, TypeError, "not bytes"),
        (HELLO[0], {}, TypeError, "not dict"),
        (["a", None], {}, TypeError, "prompt 1 must be"),
        ("a", {"tools": [len]}, TypeError, "cannot hold"),
        ("a\ud800", {}, ValueError, "surrogate"),
        ("a", {"temperature": -1}, ValueError, "temperature"),
        ("a", {"temperature": math.nan}, ValueError, "cannot be JSON"),
        ("a", {"max_tokens": 1.5}, ValueError, "max_tokens"),
        ([[1], [101]], {}, ValueError, "prompt 1: .* holds 101"),
        ([[]], {}, ValueError, "prompt 0: .* empty"),
        ([{"role": "king", "content": ""}], {}, ValueError, "role"),
        (HELLO, {"raw": True}, ValueError, "raw needs a text"),
        ([1], {"system": "Be"}, ValueError, "system needs a chat"),
        ("a", {"adapter": "absent"}, FileNotFoundError, "absent"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_request_raises_at_once_and_does_no_harm(model, prompt, settings, kind, words, stream):
    with pytest.raises(kind, match=words) as raised:
        model.generate(prompt, stream=stream, **settings)
    assert isinstance(raised.value, ckernel_llm.Error) == (kind is not TypeError)
    assert len(model.generate([1], max_tokens=2).tokens) == 2
