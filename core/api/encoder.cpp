#include "encode/encoder.hpp"

#include "api/handles.hpp"
#include "support/interruption.hpp"
#include "support/progress.hpp"

using namespace ck;
using namespace ck::api;

namespace ck::api {
namespace {

/// So many inputs are tokenised at a time. That bounds their memory, and the wait for an interruption.
constexpr size_t inputs_per_job = 2048;

std::string_view view_of(const ck_text& text) {
  const std::span<const char> bytes = list_of(text.data, text.bytes, "data");
  return {bytes.begin(), bytes.end()};
}

InputOptions read_input_options(const ck_encoder_run_options& given, const EncoderLanguage& language) {
  if (given.prompt != nullptr && given.prompt_name != nullptr)
    misuse("'prompt' and 'prompt_name' exclude each other");
  InputOptions options{.max_length = in_range(given.max_length, 0, INT32_MAX, "max_length")};
  if (given.prompt != nullptr) options.prompt = given.prompt;
  if (given.prompt_name != nullptr) options.prompt = language.prompt_named(given.prompt_name);
  return options;
}

ResultOptions read_result_options(const ck_encoder_run_options& given) {
  check_flags(given.flags, CK_ENCODE_NORMALIZE | CK_ENCODE_RAW_SCORES);
  return {.dimensions = in_range(given.dimensions, 0, INT32_MAX, "dimensions"),
          .normalize = (given.flags & CK_ENCODE_NORMALIZE) != 0,
          .raw_scores = (given.flags & CK_ENCODE_RAW_SCORES) != 0};
}

}  // namespace
}  // namespace ck::api

struct ck_encoder {  // NOLINT(readability-identifier-naming): the public header names it.
 public:
  ck_encoder(const ck_model& model, const ck_encoder_options& options)
      : engine_(model.engine), language_(model.encoder), encoder_(*engine_, read_threads(options.threads)) {}

  /// `second_texts` is empty for single texts.
  const ck_encoder_results& run(std::span<const ck_text> texts, std::span<const ck_text> second_texts,
                                const ck_encoder_run_options& options) {
    const InputOptions input_options = read_input_options(options, *language_);
    const ResultOptions result_options = read_result_options(options);
    const auto width = static_cast<size_t>(EncoderJob(*language_, {}, result_options).width());
    const auto input_at = [&](size_t index) {
      return about(fmt::format("input {}", index), [&] {
        const std::string_view text = view_of(texts[index]);
        return second_texts.empty() ? language_->text(text, input_options)
                                    : language_->pair(text, view_of(second_texts[index]), input_options);
      });
    };

    results_ = {};
    results_.values.reserve(texts.size() * width);
    Progress progress("Encoding", std::ssize(texts), Progress::Unit::items);
    for (size_t first = 0; first < texts.size(); first += inputs_per_job) {
      check_interruption();
      const size_t count = std::min(inputs_per_job, texts.size() - first);
      EncoderJob job(*language_, encoder_.prepare(count, [&](size_t i) { return input_at(first + i); }),
                     result_options);
      encoder_.run(job, [&] {
        const int64_t done = static_cast<int64_t>(count) * job.tokens_done() / job.tokens();
        progress.update(static_cast<int64_t>(first) + done);
      });
      results_.add(job);
    }
    results_.info = {.struct_size = sizeof(ck_encoder_results),
                     .count = texts.size(),
                     .width = width,
                     .values = results_.values.data(),
                     .token_counts = results_.tokens.data(),
                     .cut_counts = results_.cut.data()};
    return results_.info;
  }

 private:
  struct Results {
    void add(const EncoderJob& job) {
      values.insert(values.end(), job.results().begin(), job.results().end());
      for (const EncoderInput& input : job.inputs()) {
        tokens.push_back(std::ssize(input.ids));
        cut.push_back(input.cut);
      }
    }

    std::vector<float> values;
    std::vector<int64_t> tokens;
    std::vector<int64_t> cut;
    ck_encoder_results info;
  };

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<const EncoderLanguage> language_;
  Encoder encoder_;
  Results results_{};
};

ck_status ck_encoder_new(const ck_model* model, const ck_encoder_options* options, ck_encoder** encoder) {
  return guard([&] {
    clear_results(encoder);
    if (!required(model, "model").encoder) fail("the model is not an encoder");
    *encoder = new ck_encoder(*model, read_options(options, "options"));
  });
}

void ck_encoder_free(ck_encoder* encoder) { delete encoder; }

ck_status ck_encoder_run(ck_encoder* encoder, const ck_text* texts, const ck_text* second_texts, size_t count,
                         const ck_encoder_run_options* options, const ck_encoder_results** results) {
  return guard([&] {
    clear_results(results);
    *results = &required(encoder, "encoder")
                    .run(list_of(texts, count, "texts"),
                         list_of(second_texts, second_texts == nullptr ? 0 : count, "second_texts"),
                         read_options(options, "options"));
  });
}
