#include <deque>
#include <map>

#include "api/handles.hpp"
#include "api/news.hpp"
#include "generate/growing_generator.hpp"
#include "generate/request_json.hpp"
#include "support/interruption.hpp"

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
        generator_(new_generator(options)) {}

  uint64_t submit(std::string_view text) {
    if (std::ssize(text) > max_request_bytes)
      fail("the request is over the limit of {}", format_bytes(max_request_bytes));
    const Json request = Json::parse(text, "the request");
    if ((request.is_array() || request.find("messages")) && !model_.language->chats())
      fail("{}", chat_problem_);
    open_[submitted_ + 1] = {generator_.submit(read_request(request, *model_.language))};
    return ++submitted_;
  }

  void cancel(uint64_t number) {
    if (number == 0 || number > submitted_) misuse("the batch has had no request {}", number);
    if (const auto found = open_.find(number); found != open_.end()) generator_.cancel(*found->second.ticket);
  }

  /// News counts as told only once all of it has been gathered, so a failure loses none.
  std::span<const ck_update* const> poll() {
    // A step may load weights in another layout, and an interruption of that would fail all its requests.
    const Uninterrupted whole_step;
    updates_.clear();
    news_.clear();
    generator_.step();
    for (const auto& [number, open] : open_) {
      const Generation& result = open.ticket->result();
      if (result.ended || result.tokens.size() > open.told.tokens)
        updates_.push_back(&news_.emplace_back(number, result, open.told).update());
    }
    for (const ck_update* update : updates_) {
      Open& open = open_.at(update->request);
      open.told = Told::all_of(open.ticket->result());
      if (update->result != nullptr) open_.erase(update->request);
    }
    return updates_;
  }

  size_t open_count() const { return open_.size(); }

 private:
  struct Open {
    std::shared_ptr<GrowingGenerator::Ticket> ticket;
    Told told;
  };

  GrowingGenerator new_generator(const ck_batch_options& given) const {
    const GeneratorOptions options = generator_options(given, model_.engine->graph(), draft_);
    // A cache of a given size does not grow.
    const bool is_fixed = given.context != 0 || given.cache_tokens != 0;
    const auto open = [model = model_.parts(), options](int64_t context) {
      GeneratorOptions sized = options;
      sized.scheduling.context = context;
      auto generator = std::make_unique<Generator>(model, sized);
      generator->load_weights();
      return generator;
    };
    return {model_.parts(), is_fixed ? std::optional(options.scheduling.context) : std::nullopt, open};
  }

  HeldModel model_;
  std::optional<HeldModel> draft_;
  std::string chat_problem_;
  GrowingGenerator generator_;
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
