#include <array>
#include <iostream>

#include "answer.hpp"
#include "conversation.hpp"
#include "formats/safetensors.hpp"
#include "generate/request_json.hpp"
#include "host/resources.hpp"
#include "interrupt.hpp"
#include "support/text_file.hpp"
#include "text_models.hpp"
#include "transcript.hpp"

namespace ck::cli {
namespace {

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

std::function<void(std::span<const float>)> collector_into(Tensor& logits) {
  const int64_t size = byte_size(DType::fp32, element_count(logits.shape));
  check_that_it_fits("--logits", {{"logits", size}}, "a shorter prompt needs less");
  logits.bytes.reserve(size);
  return [&bytes = logits.bytes](std::span<const float> row) {
    bytes.insert(bytes.end(), std::as_bytes(row).begin(), std::as_bytes(row).end());
  };
}

Finish answer_once(const TextModels& models, const TextOptions& options, Reporter& reporter) {
  const PreparedRequest request = only_request(options, models.language());
  check_limit(request, models.language());
  const int64_t size = std::ssize(request.prompt.tokens);
  const std::unique_ptr<Generator> generator =
      models.new_generator(models.context_for(request.prompt, request.settings), 1, size, reporter);
  ByName<Tensor> logits{{names::logits, {DType::fp32, {size, generator->scheduler().vocab()}}}};
  RequestListener listener;
  if (!options.logits_file.empty()) listener.on_prompt_logits = collector_into(logits[names::logits]);
  using enum AnswerPrinter::Form;
  const ReplyPlan* plan = request.settings.plan.get();
  const bool is_value = plan != nullptr && plan->schema && !plan->may_call();
  AnswerPrinter printer(reporter.json() ? nothing : is_value ? content_alone : as_written);
  const Generation result = [&] {
    const InterruptScope scope;
    return generate(*generator, request, printer, InterruptScope::requested, std::move(listener));
  }();
  if (!options.logits_file.empty() && result.finish != Finish::interrupted)
    write_tensors(options.logits_file, logits);
  show_ending(result, printer, models.language(), reporter);
  return result.finish;
}

}  // namespace

PreparedRequest only_request(const TextOptions& options, const Language& language) {
  RequestSettings settings = options.settings;
  if (!options.logits_file.empty()) settings.max_tokens = settings.max_tokens.value_or(0);
  if (!options.tokens.empty()) return prepare_request(options.tokens, language, settings);
  // A file with an object is a whole request, whose settings come before the command line's.
  if (!options.messages_file.empty()) {
    const Json chat = Json::load(options.messages_file);
    if (!chat.is_array()) chat.at("messages");
    return read_request(chat, language, settings);
  }
  const std::string text = options.prompt ? *options.prompt : read_standard_input();
  // The parser would give the place in a request that the user never sees.
  about("the prompt", [&] { check_utf8(text); });
  return Transcript{.system = options.system}.request_for(text, 0, language, settings);
}

int run_text(const TextModels& models, const TextOptions& options, Reporter& reporter) {
  options.check_system(models.language());
  if (!options.converses())
    return answer_once(models, options, reporter) == Finish::interrupted ? interrupted : success;
  if (!options.logits_file.empty()) throw UsageError("--logits needs a prompt");
  converse(models, options, reporter);
  return success;
}

}  // namespace ck::cli
