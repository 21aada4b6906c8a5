#include "text_options.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "generate/growing_generator.hpp"
#include "runtime/text_model.hpp"
#include "support/text_file.hpp"
#include "text/text_cutter.hpp"

namespace ck::cli {
namespace {

std::vector<int32_t> parse_tokens(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  std::vector<int32_t> tokens;
  for (std::string word; words >> word;) {
    tokens.push_back(static_cast<int32_t>(CommandLine::parse_integer(word, 0, max_count)));
  }
  if (tokens.empty()) fail("expected ids such as 1,2,3");
  return tokens;
}

}  // namespace

void TextOptions::add_to(CommandLine& line) {
  line.section("Text (with no prompt given: standard input, or a conversation at a terminal)");
  line.text("prompt,p", "TEXT", prompt, "Goes through the chat template, if the model has one");
  line.text("system", "TEXT", system, "The system message of a chat");
  line.text("messages", "FILE", messages_file,
            "A chat to answer: a JSON list of messages, or a request with messages and tools");
  line.text("schema", "FILE", schema_file, "Answer with JSON that is valid under this JSON Schema");
  line.flag("raw", raw, "Continue the text as it is, with no chat template");
  line.option(
      "tokens", "1,2,3", [this](const std::string& list) { tokens = parse_tokens(list); },
      "Token ids as the prompt; needs no tokenizer");
  line.integer("max-tokens,n", settings.max_tokens, 0, max_count,
               "Default: the model's own limit; without one, none in a chat or with --schema, 0 with "
               "--logits, else 256");
  line.repeated(
      "stop", "TEXT",
      [this](const std::string& text) {
        settings.stop.push_back(text);
        const TextCutter checked(settings.stop);
      },
      "End the answer before this text; may be repeated");
  line.flag("logprobs", settings.logprobs, "Give the log-probability of each new token");
  line.integer("context", context, 1, max_count,
               "The most tokens of a prompt with its answer. Default: 4096, or what the prompt needs");
  line.text("logits", "FILE", logits_file, "Write the logits of every prompt token as safetensors");
  line.integer("snapshot-mb", snapshot_megabytes, 0, max_count,
               "Memory for snapshots of a hybrid model's state. Default: up to 2000");
  line.section("Many requests");
  line.text("requests", "FILE", requests_file,
            "Answer each line of this JSON Lines file with a line of JSON");
  line.integer("parallel", parallel, 1, max_parallel, "How many of them run together. Default: 16");
  line.section("Sampling (defaults come from generation_config.json, or else are greedy)");
  line.real("temperature", settings.temperature, 0, 1000, "0 is greedy");
  line.integer("top-k", settings.top_k, 0, max_count, "Keep the N likeliest tokens; 0 keeps all");
  line.real("top-p", settings.top_p, 0, 1, "Keep the likeliest tokens that add up to this probability");
  line.real("min-p", settings.min_p, 0, 1, "Drop tokens less likely than this share of the likeliest");
  line.real("repetition-penalty", settings.repetition_penalty, 0.001, 1000, "1 is none");
  line.integer("seed", settings.seed, 0, max_seed, "Default: random");
  add_speculation_to(line);
}

void TextOptions::check() const {
  if (parallel && requests_file.empty()) throw UsageError("--parallel needs --requests");
  if (!requests_file.empty() && !logits_file.empty())
    throw UsageError("--logits goes with one prompt, not with --requests");
  if (system && (!messages_file.empty() || !requests_file.empty()))
    throw UsageError("with --messages and --requests, the system message goes into the file");
  if (raw && !messages_file.empty()) throw UsageError("--raw and --messages exclude each other");
}

void TextOptions::check_system(const Language& language) const {
  if (!system) return;
  if (!language.chats()) fail("--system needs a chat template, and none is in use");
  about("--system", [&] { check_utf8(*system); });
}

bool TextOptions::converses() const { return !has_prompt() && isatty(STDIN_FILENO) != 0; }

int64_t TextOptions::context_for(const Graph& graph, int64_t prompt_size,
                                 std::optional<int64_t> answer_size) const {
  const int64_t usual = context_to_hold(prompt_size, answer_size ? answer_size : settings.max_tokens);
  return context.value_or(std::min(usual, ck::context_for(graph, 0)));
}

}  // namespace ck::cli
