#include <unistd.h>

#include <csignal>
#include <iostream>
#include <random>
#include <sstream>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "common/messages.hpp"
#include "formats/safetensors.hpp"
#include "generate/generate.hpp"
#include "host/resources.hpp"
#include "language/language.hpp"
#include "run.hpp"
#include "runtime/usual_step.hpp"
#include "support/text_file.hpp"

namespace ck::cli {
namespace {

constexpr int64_t default_continuation = 256;
constexpr size_t terminal_line_bytes = 4095;
constexpr size_t max_prompt_bytes = 64'000'000;

std::atomic<bool> interrupt_requested = false;

/// While it lives, the first Ctrl-C asks generation to stop. A second one ends the process.
class InterruptScope {
 public:
  InterruptScope() {
    interrupt_requested = false;
    struct sigaction action{};
    action.sa_handler = [](int) { interrupt_requested = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &before_);
  }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() { sigaction(SIGINT, &before_, nullptr); }

 private:
  struct sigaction before_{};
};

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

// The newline that ends a file or an `echo` is not part of the prompt.
std::string read_standard_input() {
  std::string text;
  for (std::array<char, 1 << 16> block{}; std::cin.read(block.data(), block.size()).gcount() > 0;) {
    text.append(block.data(), std::cin.gcount());
    if (text.size() > max_prompt_bytes)
      fail("standard input is over the limit of {}", format_bytes(max_prompt_bytes));
  }
  text = about("standard input", [&] { return plain_text(text); });
  if (text.ends_with('\n')) text.pop_back();
  if (text.empty()) throw UsageError("standard input is empty; give --prompt or --tokens");
  return text;
}

SamplingOptions sampling_for(const TextOptions& options, const GenerationConfig& config) {
  const bool samples = config.do_sample || options.top_k || options.top_p || options.min_p;
  SamplingOptions sampling = sampling_of(config);
  sampling.temperature = options.temperature.value_or(samples ? config.temperature : 0);
  sampling.top_k = options.top_k.value_or(config.top_k);
  sampling.top_p = options.top_p.value_or(config.top_p);
  sampling.min_p = options.min_p.value_or(config.min_p);
  sampling.repetition_penalty = options.repetition_penalty.value_or(config.repetition_penalty);
  sampling.seed = options.seed ? *options.seed : std::random_device()();
  return sampling;
}

std::string summary_of(const Generation& result) {
  std::string text = fmt::format("[prompt: {} tokens, {:.0f} tok/s", result.prefilled,
                                 static_cast<double>(result.prefilled) / result.prefill_seconds);
  if (result.tokens.size() > 1) {
    text += fmt::format("; output: {} tokens, {:.1f} tok/s", result.tokens.size(),
                        static_cast<double>(result.tokens.size() - 1) / result.decode_seconds);
  }
  if (result.finish == Finish::length && !result.tokens.empty())
    text += "; stopped at the limit, which --max-tokens sets";
  if (result.finish == Finish::context) text += "; stopped at the end of the context";
  return text + "]\n";
}

class TextRun {
 public:
  TextRun(const LoadedModel& model, const TextOptions& options, int threads, Reporter& reporter)
      : engine_(*model.engine),
        options_(options),
        threads_(threads),
        reporter_(reporter),
        language_(model.folder, !options.raw && options.tokens.empty(), model.generation),
        sampling_(sampling_for(options, language_.config())),
        sampler_(sampling_, rules_of(language_)) {
    config().warn_of_unapplied();
    if (options.system && !language_.chats()) fail("--system needs a chat template, and none is in use");
    if (options.system) messages_.push_back({"system", *options.system});
  }

  void load_weights() { sequence_for(1).load_weights(); }

  Finish answer(const std::string& text) {
    if (!language_.chats()) return complete(language_.encode(text)).finish;
    // The tokenizer would give the place in the rendered chat, which the user never sees.
    about("the prompt", [&] { check_utf8(text); });
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({"user", text});
    Generation reply = complete(language_.encode(messages));
    messages.push_back({"assistant", std::move(reply.text)});
    messages_ = std::move(messages);
    return reply.finish;
  }

  Generation complete(const std::vector<TokenId>& prompt) {
    Sequence& sequence = sequence_for(std::ssize(prompt));
    const InterruptScope scope;
    GenerateOptions generate_options{.max_tokens = max_tokens(std::ssize(prompt)),
                                     .stop_ids = language_.stop_ids(),
                                     .stop_strings = stop_strings(),
                                     .max_seconds = config().max_time,
                                     .tokenizer = language_.tokenizer(),
                                     .continues_prompt = !language_.chats(),
                                     .interrupt = &interrupt_requested};
    if (!reporter_.json()) generate_options.on_text = print;
    ByName<Tensor> logits{{names::logits, {DType::fp32, {std::ssize(prompt), sequence.vocab()}}}};
    if (!options_.logits_file.empty()) {
      sequence.load_weights();  // So that the check counts them.
      const int64_t size = byte_size(DType::fp32, element_count(logits[names::logits].shape));
      check_that_it_fits("--logits", {{"logits", size}}, "a shorter prompt needs less");
      std::vector<std::byte>& bytes = logits[names::logits].bytes;
      bytes.reserve(size);
      generate_options.on_prompt_logits = [&bytes](std::span<const float> rows) {
        bytes.insert(bytes.end(), std::as_bytes(rows).begin(), std::as_bytes(rows).end());
      };
    }
    Generation result = generate(sequence, prompt, sampler_, generate_options);
    if (!options_.logits_file.empty() && result.finish != Finish::interrupted) {
      write_tensors(options_.logits_file, logits);
    }
    show(prompt, result);
    return result;
  }

 private:
  const GenerationConfig& config() const { return language_.config(); }

  int64_t max_tokens(int64_t prompt_size) const {
    if (options_.max_tokens) return *options_.max_tokens;
    if (!options_.logits_file.empty()) return 0;
    try {
      // A chat model ends its own turn, but a plain continuation seldom ends.
      return config()
          .max_tokens_after(prompt_size)
          .value_or(language_.chats() ? max_count : default_continuation);
    } catch (const Error& error) {
      fail("{}; --max-tokens sets another limit", error.what());
    }
  }

  std::vector<std::string> stop_strings() const {
    if (config().stop_strings.empty() || language_.tokenizer() != nullptr) return config().stop_strings;
    warn("{}: stop_strings is not applied without a tokenizer", config().file.string());
    return {};
  }

  Sequence& sequence_for(int64_t prompt_size) {
    if (sequence_) return *sequence_;
    const int64_t context = options_.context_for(engine_.graph(), prompt_size, config().max_new_tokens);
    sequence_.emplace(engine_, SequenceOptions{threads_, context});
    sequence_->session().profile_into(reporter_.profile());
    reporter_.explain(*sequence_, prompt_size, true);
    return *sequence_;
  }

  void show(const std::vector<TokenId>& prompt, const Generation& result) {
    if (!reporter_.json() && !result.tokens.empty()) {
      print(language_.tokenizer() == nullptr ? fmt::format("{}\n", fmt::join(result.tokens, ",")) : "\n");
    }
    if (!reporter_.json()) report(summary_of(result));
    reporter_.finish({{"prompt_tokens", boost::json::array(prompt.begin(), prompt.end())},
                      {"tokens", boost::json::array(result.tokens.begin(), result.tokens.end())},
                      {"text", result.text},
                      {"finish_reason", name_of(result.finish)},
                      {"seed", sampling_.seed},
                      {"prefill_seconds", result.prefill_seconds},
                      {"decode_seconds", result.decode_seconds}});
  }

  Engine& engine_;
  const TextOptions& options_;
  int threads_;
  Reporter& reporter_;
  Language language_;
  SamplingOptions sampling_;
  Sampler sampler_;
  std::vector<ChatMessage> messages_;
  std::optional<Sequence> sequence_;
};

// A turn that fails is left out, and the conversation goes on.
int converse(TextRun& run) {
  report("Type a message. Ctrl-C stops an answer, and Ctrl-D ends the conversation.\n");
  for (std::string line; report("> "), std::getline(std::cin, line);) {
    try {
      if (line.size() >= terminal_line_bytes)
        fail("the terminal has cut this line; give long texts on standard input");
      if (!line.empty()) run.answer(line);
    } catch (const Error& error) {
      report(fmt::format("ckrun: {}\n", message_of(error)));
    }
  }
  report("\n");
  return success;
}

}  // namespace

void TextOptions::add_to(CommandLine& line) {
  line.section("Text (with neither --prompt nor --tokens: standard input, or a conversation at a terminal)");
  line.text("prompt,p", "TEXT", prompt, "Goes through the chat template, if the model has one");
  line.text("system", "TEXT", system, "The system message of a chat");
  line.flag("raw", raw, "Continue the text as it is, with no chat template");
  line.option(
      "tokens", "1,2,3", [this](const std::string& list) { tokens = parse_tokens(list); },
      "Token ids as the prompt; needs no tokenizer");
  line.integer("max-tokens,n", max_tokens, 0, max_count,
               "Default: the model's own limit; without one, none in a chat, 0 with --logits, else 256");
  line.integer("context", context, 1, max_count,
               "Positions in the KV cache. Default: 4096, or what the prompt needs");
  line.text("logits", "FILE", logits_file, "Write the logits of every prompt token as safetensors");
  line.section("Sampling (defaults come from generation_config.json, or else are greedy)");
  line.real("temperature", temperature, 0, 1000, "0 is greedy");
  line.integer("top-k", top_k, 0, max_count, "Keep the N likeliest tokens; 0 keeps all");
  line.real("top-p", top_p, 0, 1, "Keep the likeliest tokens that add up to this probability");
  line.real("min-p", min_p, 0, 1, "Drop tokens less likely than this share of the likeliest");
  line.real("repetition-penalty", repetition_penalty, 0.001, 1000, "1 is none");
  line.integer("seed", seed, 0, max_seed, "Default: random");
}

int64_t TextOptions::context_for(const Graph& graph, int64_t prompt_size,
                                 std::optional<int64_t> answer_size) const {
  const int64_t answer = std::min(max_tokens.value_or(answer_size.value_or(default_context / 2)), max_count);
  const int64_t usual = std::max(default_context, prompt_size + answer);
  return context.value_or(std::min(usual, ck::context_for(graph, 0)));
}

int run_text(const LoadedModel& model, const TextOptions& options, int threads, Reporter& reporter) {
  const bool interactive = !options.has_prompt() && isatty(STDIN_FILENO) != 0;
  if (interactive && !options.logits_file.empty()) throw UsageError("--logits needs a prompt");
  TextRun run(model, options, threads, reporter);
  if (interactive) {
    run.load_weights();
    return converse(run);
  }
  const Finish finish = options.tokens.empty()
                            ? run.answer(options.prompt ? *options.prompt : read_standard_input())
                            : run.complete(options.tokens).finish;
  return finish == Finish::interrupted ? interrupted : success;
}

}  // namespace ck::cli
