#include <deque>
#include <map>

#include <boost/json/value.hpp>

#include "api/handles.hpp"
#include "generate/generator.hpp"
#include "generate/request_json.hpp"
#include "support/json_format.hpp"

using namespace ck;
using namespace ck::api;

namespace ck::api {

/// A share of the parts of a model that a batch works with.
struct HeldModel {
  explicit HeldModel(const ck_model& model) : engine(model.engine), language(model.language) {}
  TextModel parts() const { return {engine.get(), language.get()}; }

  std::shared_ptr<Engine> engine;
  std::shared_ptr<const Language> language;
};

/// An update with what it points to.
struct News {
  std::vector<int32_t> tokens;
  std::string text;
  std::string result;
  ck_update update{};
};

namespace {

GeneratorOptions generator_options(const ck_batch_options& given, const Graph& graph,
                                   const std::optional<HeldModel>& draft) {
  check_flags(given.flags, CK_BATCH_NO_NGRAMS);
  const int64_t parallel = in_range(given.parallel, 0, max_parallel, "parallel");
  GeneratorOptions options{
      .scheduling = {.threads = read_threads(given.threads),
                     .context = read_context(graph, given.context),
                     .parallel = parallel == 0 ? default_parallel : parallel,
                     .cache_tokens = in_range(given.cache_tokens, 0, INT32_MAX, "cache_tokens"),
                     .snapshot_bytes = read_snapshot_bytes(given.snapshot_bytes)}};
  if ((given.flags & CK_BATCH_NO_NGRAMS) != 0) options.ngrams = false;
  if (draft) options.draft = draft->parts();
  return options;
}

}  // namespace
}  // namespace ck::api

struct ck_batch {  // NOLINT(readability-identifier-naming): the public header names it.
 public:
  ck_batch(const ck_model& model, const ck_batch_options& options)
      : model_(model),
        draft_(options.draft == nullptr ? std::nullopt : std::optional(HeldModel(*options.draft))),
        chat_problem_(model.chat_problem),
        generator_(model_.parts(), generator_options(options, model_.engine->graph(), draft_)) {}

  uint64_t submit(std::string_view text) {
    if (std::ssize(text) > max_request_bytes)
      fail("the request is over the limit of {}", format_bytes(max_request_bytes));
    const Json request = Json::parse(text, "the request");
    if (request.find("messages") && !model_.language->chats()) fail("{}", chat_problem_);
    auto [prompt, settings] = read_request(request, *model_.language);
    if (const int64_t context = generator_.scheduler().context(); std::ssize(prompt.tokens) > context) {
      throw StatusError(CK_ERROR_CONTEXT_FULL,
                        fmt::format("{} tokens do not fit the context of {}", prompt.tokens.size(), context));
    }
    open_[submitted_ + 1] = {generator_.submit(std::move(prompt), settings)};
    return ++submitted_;
  }

  void cancel(uint64_t number) {
    if (number == 0 || number > submitted_) misuse("the batch has had no request {}", number);
    if (const auto found = open_.find(number); found != open_.end())
      generator_.scheduler().cancel(*found->second.request);
  }

  /// News counts as told only once all of it has been gathered, so a failure loses none.
  std::span<const ck_update* const> poll() {
    updates_.clear();
    news_.clear();
    generator_.step();
    for (const auto& [number, open] : open_) {
      const Generation& result = open.request->result();
      if (result.ended || result.tokens.size() > open.tokens_told) add_news(number, open);
    }
    for (const ck_update* update : updates_) {
      Open& open = open_.at(update->request);
      open.tokens_told += update->token_count;
      open.bytes_told += update->text_bytes;
      if (update->result != nullptr) open_.erase(update->request);
    }
    return updates_;
  }

  size_t open_count() const { return open_.size(); }

 private:
  struct Open {
    std::shared_ptr<const Request> request;
    size_t tokens_told = 0;
    size_t bytes_told = 0;
  };

  void add_news(uint64_t number, const Open& open) {
    const Generation& result = open.request->result();
    const std::span<const int32_t> tokens = std::span(result.tokens).subspan(open.tokens_told);
    News& news =
        news_.emplace_back(News{{tokens.begin(), tokens.end()}, result.text.substr(open.bytes_told)});
    const ck_status status = result.error ? guard([&] { std::rethrow_exception(result.error); }) : CK_OK;
    if (result.ended) {
      news.result = format_json(result.error ? error_to_json(ck_last_error()) : to_json(result));
      news.result.pop_back();
    }
    news.update = {.struct_size = sizeof news.update,
                   .request = number,
                   .tokens = news.tokens.data(),
                   .token_count = news.tokens.size(),
                   .text = news.text.c_str(),
                   .text_bytes = news.text.size(),
                   .result = result.ended ? news.result.c_str() : nullptr,
                   .status = status};
    updates_.push_back(&news.update);
  }

  HeldModel model_;
  std::optional<HeldModel> draft_;
  std::string chat_problem_;
  Generator generator_;
  uint64_t submitted_ = 0;
  std::map<uint64_t, Open> open_;
  std::deque<News> news_;
  std::vector<const ck_update*> updates_;
};

ck_status ck_batch_new(const ck_model* model, const ck_batch_options* options, ck_batch** batch) {
  return guard([&] {
    clear_results(batch);
    *batch = new ck_batch(required(model, "model"), read_options(options, "options"));
  });
}

void ck_batch_free(ck_batch* batch) { delete batch; }

ck_status ck_batch_submit(ck_batch* batch, const char* json, size_t bytes, uint64_t* request) {
  return guard([&] {
    clear_results(request);
    const std::span<const char> text = list_of(json, bytes, "json");
    *request = required(batch, "batch").submit({text.begin(), text.end()});
  });
}

ck_status ck_batch_poll(ck_batch* batch, const ck_update* const** updates, size_t* count, size_t* open) {
  return guard([&] {
    if (open != nullptr) *open = 0;
    clear_results(updates, count);
    const std::span<const ck_update* const> news = required(batch, "batch").poll();
    *updates = news.data();
    *count = news.size();
    if (open != nullptr) *open = batch->open_count();
  });
}

ck_status ck_batch_cancel(ck_batch* batch, uint64_t request) {
  return guard([&] { required(batch, "batch").cancel(request); });
}
