#pragma once

#include <optional>

#include <fmt/format.h>

#include "helpers/commands.hpp"
#include "pseudo_terminal.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck::test {

/// A tiny model with random weights, and ckrun at a terminal with it.
class Chatting {
 public:
  /// The end of the line of speeds, or of any other note, and the next prompt.
  static constexpr std::string_view next_prompt = "\n> ";

  Chatting() {
    set_window(200'000);
    model.write(
        "chat_template.jinja",
        "{% for m in messages %}{{ m.role }}:{% if m.reasoning_content %}<think>{{ m.reasoning_content }}"
        "</think>{% endif %}{{ m.content }}<|eot_id|>{% endfor %}"
        "{% if add_generation_prompt %}assistant:{% endif %}");
    fs::copy(fixture("tokenizers/llama3/tokenizer.json"), model.path());
  }

  void set_window(int64_t tokens) const {
    model.write("config.json",
                fmt::format(R"({{"model_type": "llama", "hidden_size": 16, "num_attention_heads": 1,
        "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": 482, "max_position_embeddings": {},
        "eos_token_id": null}})",
                            tokens));
  }

  /// Makes the model give this answer to everything: each start of it is far likelier than all before.
  void script(std::string_view answer) const {
    const Tokenizer tokenizer = load_tokenizer(model.path());
    const auto ids = [&](std::string_view text) {
      return tokenizer.encode(text, {.add_special_tokens = false});
    };
    std::vector<TokenId> start = ids("assistant:");
    Words biases;
    for (const TokenId token : ids(std::string(answer) + "<|eot_id|>")) {
      start.push_back(token);
      biases.push_back(fmt::format("[[{}], 100.0]", fmt::join(start, ",")));
    }
    model.write("generation_config.json",
                fmt::format(R"({{"sequence_bias": [{}]}})", fmt::join(biases, ",")));
  }

  Words command(const Words& options) const {
    Words words{program("ckrun"), model.path(), "--random-weights=1", "--threads=1"};
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  /// `wrapper` is a shell's command line, in which "$@" runs ckrun.
  void start(const Words& options = {}, const std::string& wrapper = R"(exec "$@")") {
    Words words = command(options);
    words.insert(words.begin(), {"sh", "-c", wrapper, "sh"});
    terminal.emplace(words);
    terminal->read_to(next_prompt);
  }

  /// Types a line, and gives all that is shown up to the next prompt.
  std::string enter(std::string_view keys) {
    terminal->type(std::string(keys) + "\r");
    return terminal->read_to(next_prompt);
  }

  /// The contents of the chat's messages in that role.
  Words said_by(std::string_view role) {
    const fs::path file = work.path() / "said.json";
    fs::remove(file);
    terminal->type("/save " + file.string() + "\r");
    terminal->read_to("[saved to");
    terminal->read_to(next_prompt);
    Words contents;
    for (const Json& message : Json::load(file).at("messages").items()) {
      if (message.at("role").string() == role) contents.emplace_back(message.at("content").string());
    }
    return contents;
  }

  TempDir model;
  TempDir work;
  ScopedEnv kind{"TERM", "xterm"};
  ScopedEnv locale{"LC_ALL", "C"};
  ScopedEnv colour{"NO_COLOR", nullptr};
  ScopedEnv home{"HOME", work.path().c_str()};
  std::optional<PseudoTerminal> terminal;
};

}  // namespace ck::test
