// The rules that hold throughout the API.
#include <cmath>
#include <thread>
#include <tuple>

#include "handles.hpp"
#include "helpers/command.hpp"

namespace ck::test {
namespace {

/// Calls `function` with each of its pointers null in turn. Optional ones are to be given as null already.
template <class... Params>
void check_nulls(const char* name, ck_status (*function)(Params...), std::type_identity_t<Params>... valid) {
  std::tuple<Params...> arguments(valid...);
  const auto check = [&]<class T>(T& argument) {
    if constexpr (std::is_pointer_v<T>) {
      const T kept = std::exchange(argument, nullptr);
      if (kept != nullptr)
        BOOST_TEST(refused(std::apply(function, arguments), CK_ERROR_ARGUMENT, "null"), name);
      argument = kept;
    }
  };
  std::apply([&](auto&... each) { (check(each), ...); }, arguments);
}

template <class T>
T* result = nullptr;

struct ChatFolder {
  ChatFolder() { write_chat_model(dir); }

  TempDir dir;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(misuse, ChatFolder)

BOOST_AUTO_TEST_CASE(a_null_pointer_is_an_error) {
  const auto graph = open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS);
  const auto registry = new_registry("scalar");
  const auto model = new_model(graph);
  const auto plan = new_plan(model, CK_MODE_ANY);
  const auto session = new_session(model);
  ck_text_stream* stream = nullptr;
  ok(ck_text_stream_new(model.get(), nullptr, 0, &stream));

  size_t count = 0;
  int32_t token = 0;
  const ck_message message{"user", "hi"};
  const ck_buffer_info buffer{};
  const ck_node_info node{};
  const ck_array array{sizeof array, "tokens", &token, sizeof token, nullptr, 0, CK_INT32};
  const ck_array* input = &array;
#define CHECK_NULLS(function, ...) check_nulls(#function, function, __VA_ARGS__)
  CHECK_NULLS(ck_graph_new, &result<ck_graph>);
  CHECK_NULLS(ck_graph_open, "name", nullptr, &result<ck_graph>);
  CHECK_NULLS(ck_graph_save, graph.get(), "path");
  CHECK_NULLS(ck_graph_describe, graph.get(), &result<const ck_graph_info>);
  CHECK_NULLS(ck_graph_set_dimension, graph.get(), "name", 1);
  CHECK_NULLS(ck_graph_add_buffer, graph.get(), &buffer);
  CHECK_NULLS(ck_graph_add_node, graph.get(), &node);
  CHECK_NULLS(ck_graph_set_weight, graph.get(), &array);
  CHECK_NULLS(ck_graph_set_weight_dtype, graph.get(), CK_FP32);
  CHECK_NULLS(ck_registry_new, nullptr, &result<ck_registry>);
  CHECK_NULLS(ck_registry_describe, registry.get(), &result<const ck_registry_info>);
  CHECK_NULLS(ck_model_new, graph.get(), nullptr, &result<ck_model>);
  CHECK_NULLS(ck_model_new_variant, graph.get(), model.get(), &result<ck_model>);
  CHECK_NULLS(ck_model_describe, model.get(), &result<const ck_model_info>);
  CHECK_NULLS(ck_model_tokenize, model.get(), "a", 1, 0, &result<int32_t>, &count);
  CHECK_NULLS(ck_model_tokenize_chat, model.get(), &message, 1, &result<int32_t>, &count);
  CHECK_NULLS(ck_model_detokenize, model.get(), &token, 1, &result<char>, nullptr);
  CHECK_NULLS(ck_text_stream_new, model.get(), &token, 1, &result<ck_text_stream>);
  CHECK_NULLS(ck_text_stream_push, stream, 1, &result<const char>, nullptr);
  CHECK_NULLS(ck_text_stream_finish, stream, &result<const char>, nullptr);
  CHECK_NULLS(ck_plan_new, model.get(), nullptr, &result<ck_plan>);
  CHECK_NULLS(ck_plan_describe, plan.get(), &result<const ck_plan_info>);
  CHECK_NULLS(ck_plan_save, plan.get(), "path");
  CHECK_NULLS(ck_session_new, model.get(), nullptr, &result<ck_session>);
  CHECK_NULLS(ck_session_feed, session.get(), &token, 1);
  CHECK_NULLS(ck_session_step, session.get(), &token);
  CHECK_NULLS(ck_session_set_sampling, session.get(), nullptr, 0);
  CHECK_NULLS(ck_session_rewind, session.get(), 0);
  CHECK_NULLS(ck_session_logits, session.get(), &result<const float>, &count);
  CHECK_NULLS(ck_session_tokens, session.get(), &result<const int32_t>, &count);
  CHECK_NULLS(ck_session_run, session.get(), &input, 1);
  CHECK_NULLS(ck_session_output, session.get(), "logits", &result<const ck_array>);
  ck_text_stream_free(stream);
}

BOOST_AUTO_TEST_CASE(structs_of_older_and_newer_programs_are_read_by_their_size) {
  const auto model = new_model(open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS));
  struct Newer {
    ck_session_options known;
    int64_t added;
  };
  const auto status_with = [&](const Newer& options) {
    ck_session* session = nullptr;
    const ck_status status = ck_session_new(model.get(), &options.known, &session);
    ck_session_free(session);
    return status;
  };
  BOOST_TEST(status_with({{offsetof(ck_session_options, threads), 8, -1}, 1}) == CK_OK);
  BOOST_TEST(status_with({{sizeof(Newer)}, 0}) == CK_OK);
  BOOST_TEST(refused(status_with({{sizeof(Newer)}, 1}), CK_ERROR_ARGUMENT, "does not know"));
  BOOST_TEST(refused(status_with({}), CK_ERROR_ARGUMENT, "struct_size"));
  BOOST_TEST(refused(status_with({{sizeof(Newer), 8, -1}}), CK_ERROR_ARGUMENT, "'threads' is -1"));
  BOOST_TEST(refused(status_with({{sizeof(Newer), 1'000'000}}), CK_ERROR_FAILED, "model's window"));
}

BOOST_AUTO_TEST_CASE(unknown_constants_and_impossible_values_are_refused) {
  const auto graph = open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS);
  const auto add_buffer = [&](const ck_buffer_info& buffer) {
    ok(ck_graph_add_buffer(graph.get(), &buffer));
  };
  const auto add_attr = [&](const ck_value& attr) {
    const ck_node_info node{
        .struct_size = sizeof node, .name = "n", .op = "add", .attrs = &attr, .attr_count = 1};
    ok(ck_graph_add_node(graph.get(), &node));
  };
  const int64_t four = 4;
  const ck_array short_array{sizeof short_array, "w", &four, sizeof four, &four, 1, CK_FP32};
  const std::vector<std::pair<const char*, std::function<void()>>> cases{
      {"flags 0x8", [&] { open_graph(dir.path(), 8); }},
      {"exclude each other",
       [&] { open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS | CK_OPEN_WITHOUT_WEIGHTS); }},
      {"9 is not a mode", [&] { new_plan(new_model(graph), 9); }},
      {"9 is not a role", [&] { add_buffer({sizeof(ck_buffer_info), "b", 9}); }},
      {"99 is not a dtype", [&] { add_buffer({sizeof(ck_buffer_info), "b", CK_BUFFER_INPUT, 99}); }},
      {"9 is not a type", [&] { add_attr({"a", 9}); }},
      {"not finite", [&] { add_attr({.name = "a", .type = CK_VALUE_REAL, .real = NAN}); }},
      {"'value' is 0", [&] { ok(ck_graph_set_dimension(graph.get(), "d", 0)); }},
      {"not q3_k", [&] { ok(ck_graph_set_weight_dtype(graph.get(), CK_Q3_K)); }},
      {"has 8 bytes, but fp32 [4] takes 16", [&] { ok(ck_graph_set_weight(graph.get(), &short_array)); }},
  };
  for (const auto& [message, action] : cases) {
    BOOST_TEST(fails_with(message, action));
    BOOST_TEST(fails_with("status 2", action));
  }
  BOOST_TEST(ck_dtype_name(99) == nullptr);
  BOOST_TEST(ck_version()->api_major == CK_API_MAJOR);
}

BOOST_AUTO_TEST_CASE(messages_name_no_option_of_the_commands) {
  const TempDir bare;
  fs::copy(fixture("models/llama/config.json"), bare.path());
  const fs::path other_name = bare.write("other.safetensors", "");
  const std::string gguf = fixture("gguf/models/llama_k/model.gguf");
  const auto feed = [](const Owned<ck_graph>& graph) {
    const int32_t token = 1;
    ok(ck_session_feed(new_session(new_model(graph)).get(), &token, 1));
  };
  const std::function<void()> failures[] = {
      [&] { open_graph(bare.path()); }, [&] { feed(open_graph(bare.path() / "config.json")); },
      [&] {
        const ck_open_options options{.struct_size = sizeof options, .weights = other_name.c_str()};
        ck_graph* graph = nullptr;
        ok(ck_graph_open(gguf.c_str(), &options, &graph));
      }};
  for (const auto& failure : failures) {
    BOOST_TEST(fails_with("weight", failure));
    BOOST_TEST(!contains(ck_last_error(), " --"), ck_last_error());
  }
}

BOOST_AUTO_TEST_CASE(each_thread_has_its_own_error) {
  ck_graph_new(nullptr);
  std::string elsewhere = "unset";
  std::jthread([&] { elsewhere = ck_last_error(); }).join();
  BOOST_TEST(elsewhere.empty());
  BOOST_TEST(contains(ck_last_error(), "null"));
}

BOOST_AUTO_TEST_CASE(warnings_go_to_the_handler_and_never_to_standard_error) {
  const ScopedEnv path("CKERNEL_BACKEND_PATH", dir.write("more/broken.so", "text").parent_path().c_str());
  std::string heard;
  ck_set_notice_handler([](const char* line, void* text) { *static_cast<std::string*>(text) += line; },
                        &heard);
  new_model(open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS));
  ck_set_notice_handler(nullptr, nullptr);
  BOOST_TEST(contains(heard, "broken.so: it is not a loadable library"));

  const std::string error = run({CKERNEL_GENERATE, fixture("models/llama"), "a"}).err;
  BOOST_TEST((error.starts_with("generate: ") && std::ranges::count(error, '\n') == 1), error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
