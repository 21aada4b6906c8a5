#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "http_api/served_model.hpp"
#include "service/lane.hpp"
#include "service/options.hpp"
#include "service/task_pool.hpp"

namespace ck::serve {

/// All that the server runs, loaded and ready: the models in the order given, and then the adapters.
class Models {
 public:
  Models(const ServeOptions& options, TaskPool& writers);

  /// The two lists go side by side.
  const std::vector<http_api::ServedModel>& served() const { return served_; }
  const std::vector<std::unique_ptr<Lane>>& lanes() const { return lanes_; }

 private:
  struct Opened {
    Opened(cli::LoadedModel model, bool chats);

    int64_t caches() const { return (language ? 1 : 0) + (has_draft ? 1 : 0); }

    cli::LoadedModel loaded;
    /// Absent for an encoder.
    std::optional<Language> language;
    bool has_draft = false;
  };

  Opened& open(const std::string& name, const cli::ModelArguments& arguments, const ServeOptions& options);
  void open_all(const ServeOptions& options);
  /// Loads the weights, and gives an encoder its lane.
  void load(size_t index, const ServeOptions& options, TaskPool& writers);
  void add_text_lane(size_t index, int64_t later_caches, const ServeOptions& options, TaskPool& writers);

  std::deque<Opened> opened_;
  std::optional<Opened> draft_;
  std::vector<http_api::ServedModel> served_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace ck::serve
