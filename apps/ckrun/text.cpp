#include <iostream>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "common/messages.hpp"
#include "formats/safetensors.hpp"
#include "generate/request_json.hpp"
#include "host/resources.hpp"
#include "interrupt.hpp"
#include "support/progress.hpp"
#include "support/text_file.hpp"
#include "text_models.hpp"

namespace ck::cli {
namespace {

constexpr size_t terminal_line_bytes = 4095;
constexpr size_t max_prompt_bytes = 64'000'000;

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

std::string summary_of(const Generation& result) {
  const int64_t prefilled = std::ssize(result.prompt) - result.cached;
  std::string text = fmt::format("[prompt: {} tokens, {:.0f} tok/s", prefilled,
                                 static_cast<double>(prefilled) / result.prefill_seconds);
  if (result.tokens.size() > 1) {
    text += fmt::format("; output: {} tokens, {:.1f} tok/s", result.tokens.size(),
                        static_cast<double>(result.tokens.size() - 1) / result.decode_seconds);
  }
  if (result.drafted > 0) text += fmt::format("; {} of {} guesses right", result.accepted, result.drafted);
  if (result.finish == Finish::length && !result.tokens.empty())
    text += "; stopped at the limit, which --max-tokens sets";
  if (result.finish == Finish::context) text += "; stopped at the end of the context";
  return text + "]\n";
}

class TextRun {
 public:
  TextRun(const TextModels& models, const TextOptions& options, Reporter& reporter)
      : models_(models), language_(models.language()), options_(options), reporter_(reporter) {
    if (options.system && !language_.chats()) fail("--system needs a chat template, and none is in use");
    if (options.system) messages_.push_back({"system", *options.system});
    if (!options.logits_file.empty()) settings_.max_tokens = settings_.max_tokens.value_or(0);
  }

  void load_weights() { generator_for({{0}}); }

  Finish answer(const std::string& text) {
    if (!language_.chats()) return complete({language_.encode(text)}).finish;
    // The tokenizer would give the place in the rendered chat, which the user never sees.
    about("the prompt", [&] { check_utf8(text); });
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({"user", text});
    Generation reply = complete({language_.encode(messages), true});
    messages.push_back({"assistant", std::move(reply.text)});
    messages_ = std::move(messages);
    return reply.finish;
  }

  /// A file with an object is a whole request, whose settings come before the command line's.
  Finish answer_chat(const Json& chat) {
    if (!chat.is_array()) settings_ = read_settings(chat, settings_);
    return complete(read_chat(chat, language_)).finish;
  }

  Generation complete(const Prompt& prompt) {
    check_limit(prompt);
    Generator& generator = generator_for(prompt);
    const int64_t size = std::ssize(prompt.tokens);
    ByName<Tensor> logits{{names::logits, {DType::fp32, {size, generator.scheduler().vocab()}}}};
    RequestListener listener;
    if (!options_.logits_file.empty()) listener.on_prompt_logits = collector_into(logits[names::logits]);
    Generation result = generate(generator, prompt, std::move(listener));
    if (!options_.logits_file.empty() && result.finish != Finish::interrupted) {
      write_tensors(options_.logits_file, logits);
    }
    show(result);
    // Or each turn of a conversation would draw the same numbers.
    if (settings_.seed) ++*settings_.seed;
    return result;
  }

 private:
  void check_limit(const Prompt& prompt) const {
    try {
      max_tokens_of(language_.config(), settings_, prompt);
    } catch (const Error& error) {
      fail("{}; --max-tokens sets another limit", error.what());
    }
  }

  static std::function<void(std::span<const float>)> collector_into(Tensor& logits) {
    const int64_t size = byte_size(DType::fp32, element_count(logits.shape));
    check_that_it_fits("--logits", {{"logits", size}}, "a shorter prompt needs less");
    logits.bytes.reserve(size);
    return [&bytes = logits.bytes](std::span<const float> row) {
      bytes.insert(bytes.end(), std::as_bytes(row).begin(), std::as_bytes(row).end());
    };
  }

  Generator& generator_for(const Prompt& prompt) {
    if (!generator_) {
      generator_ = models_.new_generator(models_.context_for(prompt, settings_), 1, std::ssize(prompt.tokens),
                                         reporter_);
    }
    return *generator_;
  }

  Generation generate(Generator& generator, const Prompt& prompt, RequestListener listener) const {
    const InterruptScope scope;
    const int64_t size = std::ssize(prompt.tokens);
    std::optional<Progress> progress(std::in_place, "Reading the prompt", size, Progress::Unit::items);
    listener.on_progress = [&](int64_t done) {
      if (done == size) progress.reset();
      if (progress) progress->update(done);
    };
    const std::shared_ptr<const Request> request = generator.submit(prompt, settings_, std::move(listener));
    const Generation& result = request->result();
    try {
      for (size_t shown = 0; !result.ended; shown = result.text.size()) {
        if (InterruptScope::requested()) generator.scheduler().cancel(*request);
        generator.step();
        if (!reporter_.json() && shown < result.text.size())
          print(std::string_view(result.text).substr(shown));
      }
    } catch (...) {
      generator.scheduler().cancel(*request);
      throw;
    }
    if (result.error) std::rethrow_exception(result.error);
    return result;
  }

  void show(const Generation& result) {
    if (!reporter_.json()) {
      const Tokenizer* tokenizer = language_.tokenizer();
      if (!result.tokens.empty())
        print(tokenizer == nullptr ? fmt::format("{}\n", fmt::join(result.tokens, ",")) : "\n");
      for (size_t i = 0; result.scores && i < result.scores->size(); ++i) {
        const std::string piece = tokenizer == nullptr ? "" : tokenizer->decode({&result.tokens[i], 1});
        print(fmt::format("{}\t{:.6f}\t{:?}\n", result.tokens[i], (*result.scores)[i].logprob, piece));
      }
      report(summary_of(result));
    }
    reporter_.finish(to_json(result));
  }

  const TextModels& models_;
  const Language& language_;
  const TextOptions& options_;
  Reporter& reporter_;
  RequestSettings settings_ = options_.settings;
  std::vector<ChatMessage> messages_;
  std::unique_ptr<Generator> generator_;
};

Finish answer_once(TextRun& run, const TextOptions& options) {
  if (!options.tokens.empty()) return run.complete({options.tokens}).finish;
  if (!options.messages_file.empty()) return run.answer_chat(Json::load(options.messages_file));
  return run.answer(options.prompt ? *options.prompt : read_standard_input());
}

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

int run_text(const TextModels& models, const TextOptions& options, Reporter& reporter) {
  const bool interactive = options.converses();
  if (interactive && !options.logits_file.empty()) throw UsageError("--logits needs a prompt");
  TextRun run(models, options, reporter);
  if (interactive) {
    run.load_weights();
    return converse(run);
  }
  return answer_once(run, options) == Finish::interrupted ? interrupted : success;
}

}  // namespace ck::cli
