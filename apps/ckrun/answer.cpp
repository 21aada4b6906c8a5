#include "answer.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "common/terminal_text.hpp"
#include "generate/request_json.hpp"
#include "support/progress.hpp"

namespace ck::cli {
namespace {

bool can_dim() {
  const char* no_color = std::getenv("NO_COLOR");
  return understands_escapes(STDOUT_FILENO) && (no_color == nullptr || *no_color == '\0');
}

// Each piece ends its own style, so that none outlasts the process.
void print_dimmed(std::string_view text) {
  std::fputs(fmt::format("\033[2m{}\033[22m", shown_on(STDOUT_FILENO, text)).c_str(), stdout);
  std::fflush(stdout);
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

}  // namespace

void check_limit(const PreparedRequest& request, const Language& language) {
  try {
    max_tokens_of(language.config(), request.settings, request.prompt);
  } catch (const Error& error) {
    fail("{}; --max-tokens sets another limit", error.what());
  }
}

void AnswerPrinter::print_new(const Generation& reply) {
  if (form_ == Form::nothing) return;
  if (form_ == Form::in_parts && reasoning_shown_ < reply.reasoning.size()) {
    if (!std::exchange(is_in_reasoning_, true) && !can_dim()) print("<think>\n");
    (can_dim() ? print_dimmed : print)(std::string_view(reply.reasoning).substr(reasoning_shown_));
    reasoning_shown_ = reply.reasoning.size();
  }
  const std::string_view text = form_ == Form::as_written ? reply.text : reply.content;
  if (text_shown_ == text.size()) return;
  if (std::exchange(is_in_reasoning_, false)) print(can_dim() ? "\n\n" : "\n</think>\n\n");
  print(text.substr(std::exchange(text_shown_, text.size())));
}

Generation generate(Generator& generator, const PreparedRequest& request, AnswerPrinter& printer,
                    const std::function<bool()>& is_interrupted, RequestListener listener) {
  const int64_t size = std::ssize(request.prompt.tokens) + std::ssize(request.prompt.answer_so_far);
  std::optional<Progress> progress(std::in_place, "Reading the prompt", size, Progress::Unit::items);
  listener.on_progress = [&](int64_t done) {
    if (done == size) progress.reset();
    if (progress) progress->update(done);
  };
  const std::shared_ptr<const Request> job =
      generator.submit(request.prompt, request.settings, std::move(listener));
  const Generation& result = job->result();
  try {
    while (!result.ended) {
      if (is_interrupted()) generator.scheduler().cancel(*job);
      generator.step();
      if (!result.ended) printer.print_new(result);
    }
  } catch (...) {
    generator.scheduler().cancel(*job);
    throw;
  }
  if (result.error) std::rethrow_exception(result.error);
  return result;
}

void show_ending(const Generation& result, AnswerPrinter& printer, const Language& language,
                 Reporter& reporter) {
  printer.print_new(result);
  if (!reporter.json()) {
    const Tokenizer* tokenizer = language.tokenizer();
    if (!result.tokens.empty())
      print(tokenizer == nullptr ? fmt::format("{}\n", fmt::join(result.tokens, ",")) : "\n");
    for (size_t i = 0; result.scores && i < result.scores->size(); ++i) {
      const std::string piece = tokenizer == nullptr ? "" : tokenizer->decode({&result.tokens[i], 1});
      print(fmt::format("{}\t{:.6f}\t{:?}\n", result.tokens[i], (*result.scores)[i].logprob, piece));
    }
    report(summary_of(result));
  }
  reporter.finish(to_json(result));
}

}  // namespace ck::cli
