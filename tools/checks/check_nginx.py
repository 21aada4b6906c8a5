"""Runs packaging/nginx/ckserve.conf in nginx over two replicas, and talks to them with the real clients.

The replicas serve tiny models under one name, and each answers with a word of its own.
"""

import argparse
import contextlib
import functools
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

import anthropic
import openai
from running_nginx import running_nginx
from running_server import CKSERVE, running_server
from scripted_model import ENDLESS, write_scripted_model

KEY = "a-key-for-this-check"
HOST = "llm.example.com"
REPLICAS = ("left", "right")
CHAT = "/v1/chat/completions"
# Long, the same for all, and full of what the configuration's patterns look for.
SYSTEM = 'Answer as in {"role": "user", "content": "x"} or \\"} ]. ' * 8
# The chance that so many all go to one replica is one in eight million.
CONVERSATIONS = 24
Messages = list[dict[str, Any]]


class Site:
    def __init__(self, stack: contextlib.ExitStack, program: Path) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.replicas = {name: stack.enter_context(contextlib.ExitStack()) for name in REPLICAS}
        options = ["--random-weights=1", "--threads=1", "--parallel=1", "--heartbeat=0.05"]
        options += [f"--api-key={KEY}", f"--allow-host={HOST}"]
        urls = []
        for name, running in self.replicas.items():
            model = write_scripted_model(folder / name, {"?": name})
            urls.append(running.enter_context(running_server(f"m={model}", *options, program=program)).url)
        self.proxy = stack.enter_context(running_nginx(urls))
        # A retry would hide a request that has failed.
        self.openai: Any = openai.OpenAI(base_url=self.proxy.url + "/v1", api_key=KEY, max_retries=0)
        self.anthropic: Any = anthropic.Anthropic(base_url=self.proxy.url, api_key=KEY, max_retries=0)

    @contextlib.contextmanager
    def post(self, route: str, body: object, **headers: str) -> Iterator[HTTPResponse]:
        usual = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        address = self.proxy.url.removeprefix("http://")
        with contextlib.closing(HTTPConnection(address, timeout=60)) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("POST", route, json.dumps(body), usual | named)
            yield connection.getresponse()

    def status(self, **headers: str) -> int:
        with self.post(CHAT, chat_of("Who?"), **headers) as response:
            return response.status

    def replica_for(self, body: object, **headers: str) -> str:
        with self.post(CHAT, body, **headers) as response:
            assert response.status == 200, response.read()
            return str(json.load(response)["choices"][0]["message"]["content"])


def chat_of(text: str, **more: object) -> dict[str, Any]:
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


def by_chat(site: Site, messages: Messages) -> str:
    system = {"role": "system", "content": SYSTEM}
    reply = site.openai.chat.completions.create(model="m", messages=[system, *messages])
    if len(messages) > 1:
        assert reply.usage.prompt_tokens - reply.usage.prompt_tokens_details.cached_tokens < 40, reply.usage
    return str(reply.choices[0].message.content)


def by_responses(site: Site, messages: Messages) -> str:
    return str(site.openai.responses.create(model="m", instructions=SYSTEM, input=messages).output_text)


def by_messages(site: Site, messages: Messages) -> str:
    """As agents do it, the last message alone is a list of blocks, with a mark for the cache."""
    block = {"type": "text", "text": messages[-1]["content"], "cache_control": {"type": "ephemeral"}}
    marked = [*messages[:-1], {"role": "user", "content": [block]}]
    reply = site.anthropic.messages.create(model="m", system=SYSTEM, messages=marked, max_tokens=20)
    return str(reply.content[0].text)


def by_sorted_keys(site: Site, messages: Messages) -> str:
    """LangChain, for one, puts the content before the role."""
    chat = [{"role": "system", "content": SYSTEM}, *messages]
    return site.replica_for({"messages": [dict(sorted(message.items())) for message in chat], "model": "m"})


def converse(ask: Callable[[Messages], str], number: int) -> str:
    messages: Messages = []
    for question in [f'What is "{{ é{number}" for?', "And then?", "Why?"]:
        messages.append({"role": "user", "content": question})
        messages.append({"role": "assistant", "content": ask(messages)})
    replicas = {message["content"] for message in messages[1::2]}
    assert len(replicas) == 1, f"a conversation has moved: {messages}"
    return str(replicas.pop())


def conversations_spread_and_each_stays_on_its_replica(site: Site) -> None:
    for ask in (by_chat, by_responses, by_messages, by_sorted_keys):
        used = {converse(functools.partial(ask, site), number) for number in range(CONVERSATIONS)}
        assert used == set(REPLICAS), f"{ask.__name__} reached only {used}"


def a_growing_plain_text_stays_too(site: Site) -> None:
    def replica_for(text: str) -> str:
        with site.post(
            "/v1/completions", {"model": "m", "prompt": text + "?<|eot_id|>assistant:"}
        ) as response:
            return str(json.load(response)["choices"][0]["text"])

    texts = [f"{number} {SYSTEM}" for number in range(CONVERSATIONS)]
    first = [replica_for(text) for text in texts]
    assert set(first) == set(REPLICAS) and [replica_for(text + "more") for text in texts] == first


def a_session_header_counts_before_the_text(site: Site) -> None:
    def replicas(text: str) -> list[str]:
        return [site.replica_for(chat_of(text), X_Session_Id=str(id)) for id in range(CONVERSATIONS)]

    assert set(replicas("One?")) == set(REPLICAS) and replicas("One?") == replicas("Another?")


def a_large_body_keeps_its_replica_and_stays_off_the_disk(site: Site) -> None:
    # Without this folder, nginx fails a request that it would write there.
    shutil.rmtree(site.proxy.folder / "bodies")
    for number in range(8):
        small = chat_of(f"{number}?")
        assert site.replica_for({"user": "x" * 2_000_000, **small}) == site.replica_for(small)


def streams_are_not_buffered_and_a_client_that_leaves_frees_its_place(site: Site) -> None:
    with contextlib.ExitStack() as first:
        running = first.enter_context(site.post(CHAT, chat_of(ENDLESS, stream=True), X_Session_Id="1"))
        assert any(b"z" in line for line in running)
        with site.post(CHAT, chat_of("Who?", stream=True), X_Session_Id="1") as waiting:
            # It has no place yet, so a buffer would hold its few bytes back.
            early = waiting.read1()
            assert early.startswith(b"data: ") and b"[DONE]" not in early and len(early) < 2000, early
            first.close()
            assert b"data: [DONE]" in waiting.read()


def the_replicas_check_host_origin_and_key(site: Site) -> None:
    assert site.status(Authorization="") == site.status(Authorization="Bearer wrong") == 401
    assert site.status(Origin=site.proxy.url) == 200
    assert site.status(Host=HOST) == site.status(Host=HOST, Origin=f"https://{HOST}") == 200
    assert site.status(Host="other.example") == 403
    assert site.status(Origin="https://other.example") == 403


def a_replica_that_is_down_is_passed_over(site: Site) -> None:
    site.replicas["left"].close()
    assert {site.replica_for(chat_of(f"{number}?")) for number in range(CONVERSATIONS)} == {"right"}
    site.replicas["right"].close()
    with site.post(CHAT, chat_of("Who?")) as response:
        assert response.status == 503 and "no replica" in json.load(response)["error"]["message"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ckserve", type=Path, default=CKSERVE)
    with contextlib.ExitStack() as stack:
        site = Site(stack, parser.parse_args().ckserve)
        for check in (
            conversations_spread_and_each_stays_on_its_replica,
            a_growing_plain_text_stays_too,
            a_session_header_counts_before_the_text,
            a_large_body_keeps_its_replica_and_stays_off_the_disk,
            streams_are_not_buffered_and_a_client_that_leaves_frees_its_place,
            the_replicas_check_host_origin_and_key,
            a_replica_that_is_down_is_passed_over,
        ):
            check(site)
            print("ok:", check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main()
