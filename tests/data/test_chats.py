"""Every part of a chat reaches the model, in whatever form the chat was saved."""

import json
from pathlib import Path

import pandas as pd
import pytest
import transformers
from pair_corpora import jsonl, kept, prepared, seen, turn, write
from pretrained_models import fetched, save_chat_model
from texts import pairs

from exposure_bias.base.errors import UserError
from exposure_bias.data.pair_files import files_in, in_one_file
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.settings import Pairing, ReadSettings
from exposure_bias.data.subwords import Subwords

CHAT = [
    turn("system", "Be brief."),
    turn("user", "Hi."),
    turn("assistant", "Yes?"),
    turn("user", "Indent this."),
    turn("assistant", "Here:\n    my_name"),
]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 1, "b": 2}}}
WITH_TOOLS = [
    turn("user", "1 + 2?"),
    turn("assistant", "", tool_calls=[CALL]),
    turn("tool", "3"),
    turn("assistant", "It is 3.", reasoning_content="The tool said so."),
]
TEMPLATE = (
    "{{ bos_token }}{% if tools %}tools: {{ tools | tojson }}\n{% endif %}"
    "{% for turn in messages %}{{ turn.role }}:\n"
    "{% if turn.reasoning_content %}[{{ turn.reasoning_content }}]{% endif %}{{ turn.content }}"
    "{% for call in turn.tool_calls or [] %}call {{ call.function | tojson }}{% endfor %}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, **pairing):
    [file] = files_in({name: Path(name)}, None)
    return list(in_one_file(file, ReadSettings(), Pairing(**pairing)).pairs)


def exchanges(name, **pairing):
    return [(pair.chat["messages"], pair.outputs[0]) for pair in read(name, **pairing)]


def test_every_turn_of_the_assistant_carries_loss_unless_it_is_told_not_to():
    both = [(CHAT[:2], "Yes?"), (CHAT[:4], "Here:\n    my_name")]
    assert exchanges(jsonl("a", [{"messages": CHAT}])) == both
    assert exchanges("a", turns="last") == both[1:]
    for unweighted, left in ((2, both[1:]), (4, both[:1])):
        chat = [each | {"weight": 0} if at == unweighted else each for at, each in enumerate(CHAT)]
        assert exchanges(jsonl("a", [{"messages": chat}])) == left


def in_spreadsheet(as_text):
    return lambda: write("a.csv", pd.DataFrame({"id": [7], "messages": [as_text(CHAT)]}).to_csv(index=False))


def in_parquet():
    pd.DataFrame({"messages": [[each | {"name": None} for each in CHAT]]}).to_parquet("a.parquet")
    return "a.parquet"


SHARE_GPT = {"system": "system", "user": "human", "assistant": "gpt"}
FORMS = {
    "sharegpt": lambda: jsonl(
        "a", [{"conversations": [{"from": SHARE_GPT[each["role"]], "value": each["content"]} for each in CHAT]}]
    ),
    "parts": lambda: jsonl(
        "a", [{"messages": [turn(each["role"], [{"type": "text", "text": each["content"]}]) for each in CHAT]}]
    ),
    "system apart": lambda: jsonl("a", [{"system": "Be brief.", "messages": CHAT[1:]}]),
    "alpaca": lambda: jsonl(
        "a",
        [
            {
                "system": "Be brief.",
                "history": [["Hi.", "Yes?"]],
                "instruction": "Indent this.",
                "output": CHAT[4]["content"],
            }
        ],
    ),
    "prompt and completion": lambda: jsonl("a", [{"prompt": CHAT[:4], "completion": CHAT[4:]}]),
    "cell of JSON": in_spreadsheet(json.dumps),
    "cell as Python prints it": in_spreadsheet(repr),
    "parquet": in_parquet,
    "windows": lambda: write(
        "a.json", json.dumps([{"messages": CHAT}], indent=1).replace("\n", "\r\n").encode("utf-16")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_chat(form):
    assert exchanges(FORMS[form](), turns="last") == [(CHAT[:4], CHAT[4]["content"])]


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ([CHAT[1], turn("assistant", "A", weight=0.5)], "`weight` 0.5"),
        ([turn("user", [{"type": "image_url", "image_url": "a.png"}]), CHAT[2]], "type 'image_url'"),
        ([CHAT[1], turn("assistant", "", tool_calls=[{"id": 1}])], "`tool_calls` with no `name`"),
        (["Hi.", "Yes?"], "has no chat in 'messages'"),
    ],
)
def test_a_malformed_chat_is_refused_with_its_line_and_the_cause(chat, cause):
    with pytest.raises(UserError, match=f"chats.jsonl, line 2 .*{cause}"):
        read(jsonl("chats.jsonl", [{"messages": CHAT}, {"messages": chat}]))


def test_a_chat_stays_in_one_split_and_what_carries_no_loss_is_counted():
    def chat(a, b):
        return [turn("user", a), turn("assistant", b), turn("user", "Again."), turn("assistant", f"{b}\n  Done.")]

    chats = [chat(*pair) for pair in dict(pairs(60)).items()]
    chats[0].append(turn("user", "Thanks."))
    corpus = prepared(jsonl("chats", ({"messages": each} for each in chats)), subwords=True, vocabulary=300)
    for name in corpus.splits:
        inputs = [given.split("\n")[0] for given, _ in seen(corpus, name)]
        assert len(inputs) == 2 * len(set(inputs))
    assert all(wanted.endswith("\n  Done.") == given.endswith("Again.") for given, wanted in kept(corpus, "test"))
    assert corpus.facts["dropped"]["unanswered"] == 1


def prompts_with(template, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_chat_model(tmp_path / "model"))
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path / "model")
    subwords = Subwords.load(fetched(tmp_path / "model", tmp_path / "fetched", for_pairs=True))
    return Prompts(subwords, None, is_causal=True), subwords, tokenizer


def test_tools_calls_and_reasoning_are_written_as_the_library_writes_them(tmp_path):
    prompts, subwords, tokenizer = prompts_with(TEMPLATE, tmp_path)
    as_saved = json.loads(json.dumps(WITH_TOOLS))  # by OpenAI: no content, and the arguments as text
    as_saved[1] |= {"content": None}
    as_saved[1]["tool_calls"][0]["function"]["arguments"] = json.dumps(CALL["function"]["arguments"])
    found = read(jsonl("a", [{"messages": as_saved, "tools": TOOLS}]))
    theirs = [*subwords.symbols.order(), tokenizer.eos_token_id]
    for pair, at in zip(found, (1, 3), strict=True):
        given, wanted, _ = prompts.example(pair.input, pair.outputs[0], pair.chat)
        prompt, whole = (
            tokenizer.apply_chat_template(
                WITH_TOOLS[:end], tools=TOOLS, tokenize=False, add_generation_prompt=end == at
            )
            for end in (at, at + 1)
        )
        assert tokenizer.decode([theirs[index] for index in given]) == prompt
        assert tokenizer.decode([theirs[index] for index in (*given, *wanted, -1)]) == whole
    assert not prompts.warnings()


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("{% if tools %}", "{% if false %}", "`tools`"),
        ("turn.tool_calls or []", "[]", "`tool_calls`"),
        ("turn in messages", "turn in messages if turn.role != 'tool'", "turns of the role `tool`"),
    ],
)
def test_a_template_that_would_drop_a_part_is_refused(tmp_path, old, new, lost):
    prompts = prompts_with(TEMPLATE.replace(old, new), tmp_path)[0]
    chat = [*WITH_TOOLS[:2], turn("tool", "three"), WITH_TOOLS[3]]
    pair = read(jsonl("a", [{"messages": chat, "tools": TOOLS}]))[1]
    with pytest.raises(UserError, match=f"no place for {lost}"):
        prompts.example(pair.input, pair.outputs[0], pair.chat)


def test_reasoning_that_a_template_drops_is_reported(tmp_path):
    prompts = prompts_with(TEMPLATE.replace("[{{ turn.reasoning_content }}]", ""), tmp_path)[0]
    pair = read(jsonl("a", [{"messages": WITH_TOOLS, "tools": TOOLS}]))[1]
    prompts.example(pair.input, pair.outputs[0], pair.chat)
    assert "no place for reasoning_content" in prompts.warnings()[0]
