// One answer, shown while it is being written.
#pragma once

#include <functional>

#include "generate/generator.hpp"
#include "run.hpp"

namespace ck::cli {

/// Writes to standard output what a reply has gained since it last looked.
class AnswerPrinter {
 public:
  enum class Form { nothing, as_written, in_parts, content_alone };

  explicit AnswerPrinter(Form form) : form_(form) {}
  void print_new(const Generation& reply);

 private:
  Form form_;
  size_t reasoning_shown_ = 0;
  size_t text_shown_ = 0;
  bool is_in_reasoning_ = false;
};

/// Fails if the model's own limit leaves no token for the answer.
void check_limit(const PreparedRequest& request, const Language& language);

/// Runs a request to its end, or until `is_interrupted` says so. The last of its text is left to
/// show_ending(), as it may be half a character or marker, which a request that goes on would complete.
Generation generate(Generator& generator, const PreparedRequest& request, AnswerPrinter& printer,
                    const std::function<bool()>& is_interrupted, RequestListener listener = {});

/// The rest of the text, the log-probabilities and the speeds, or with --json all of it.
void show_ending(const Generation& result, AnswerPrinter& printer, const Language& language,
                 Reporter& reporter);

}  // namespace ck::cli
