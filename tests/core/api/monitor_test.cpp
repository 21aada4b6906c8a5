#include <thread>

#include "handles.hpp"

namespace ck::test {
namespace {

/// The calling thread's monitor, for as long as it lives.
struct Watching {
  Watching() {
    const ck_monitor monitor{.struct_size = sizeof monitor,
                             .on_notice = take_notice,
                             .on_progress = take_progress,
                             .context = this,
                             .stop = &stop};
    ok(ck_set_thread_monitor(&monitor));
  }
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching() { ck_set_thread_monitor(nullptr); }

  static void take_notice(const char* line, void* context) {
    static_cast<Watching*>(context)->notices += line;
  }
  static void take_progress(const ck_progress* progress, void* context) {
    Watching& self = *static_cast<Watching*>(context);
    if (self.stops_at_progress) self.stop = 1;
    if (progress->ended != 0 && progress->unit == CK_UNIT_BYTES) self.bytes_loaded += progress->done;
  }

  /// What it loads, in bytes.
  int64_t load(const Owned<ck_model>& model) {
    const int32_t token = 1;
    bytes_loaded = 0;
    ok(ck_session_feed(new_session(model).get(), &token, 1));
    return bytes_loaded;
  }

  std::string notices;
  int64_t bytes_loaded = 0;
  bool stops_at_progress = false;
  int stop = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(monitors, Watching)

BOOST_AUTO_TEST_CASE(a_monitor_hears_its_own_thread_alone) {
  const TempDir folder;
  write_chat_model(folder);
  folder.write("generation_config.json", R"({"num_beams": 4})");
  const Owned<ck_graph> graph = open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS);
  std::thread([&] { new_model(graph); }).join();
  BOOST_TEST(notices.empty());
  new_model(graph);
  BOOST_TEST((notices.starts_with("warning: ") && contains(notices, "num_beams")));
}

BOOST_AUTO_TEST_CASE(loading_that_is_interrupted_goes_on_from_where_it_was) {
  const Owned<ck_graph> graph = open_graph(fixture("models/llama"));
  const int64_t whole = load(new_model(graph));
  const Owned<ck_model> model = new_model(graph);
  stops_at_progress = true;
  bytes_loaded = 0;
  ck_batch* batch = nullptr;
  BOOST_TEST(refused(ck_batch_new(model.get(), nullptr, &batch), CK_ERROR_INTERRUPTED, "interrupted"));
  const int64_t first = bytes_loaded;
  BOOST_TEST((first > 0 && first < whole));
  stops_at_progress = false;
  stop = 0;
  BOOST_TEST(first + load(model) == whole);
}

BOOST_AUTO_TEST_CASE(a_variant_loads_only_what_its_base_lacks) {
  const std::string adapter = fixture("adapters/one_layer");
  const ck_open_options options{.struct_size = sizeof options, .adapter = adapter.c_str()};
  ck_graph* opened = nullptr;
  ok(ck_graph_open(fixture("models/mistral").c_str(), &options, &opened));
  const Owned<ck_graph> adapted(opened, ck_graph_free);
  const auto variant_of = [&](Owned<ck_model> base) {
    load(base);
    ck_model* made = nullptr;
    ok(ck_model_new_variant(adapted.get(), base.get(), &made));
    return Owned<ck_model>(made, ck_model_free);
  };

  const int64_t alone = load(new_model(adapted));
  BOOST_TEST(load(variant_of(new_model(open_graph(fixture("models/mistral"))))) < alone / 4);
  BOOST_TEST(load(variant_of(new_model(open_graph(fixture("models/mistral"), CK_OPEN_RANDOM_WEIGHTS)))) ==
             alone);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
