// The C API with owners and exceptions, to keep the tests short.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <ckernel/ckernel.h>

#include "helpers/testing.hpp"
#include "support/error.hpp"

namespace ck::test {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;
using Tokens = std::vector<int32_t>;

inline void ok(ck_status status) {
  if (status != CK_OK) fail("status {}: {}", status, ck_last_error());
}

/// For BOOST_TEST: whether a call gave this status, with `part` in its message.
inline boost::test_tools::assertion_result refused(ck_status status, ck_status expected,
                                                   std::string_view part) {
  return contains(fmt::format("{}", status == expected ? ck_last_error() : "another status"), part);
}

inline Owned<ck_graph> new_graph() {
  ck_graph* graph = nullptr;
  ok(ck_graph_new(&graph));
  return {graph, ck_graph_free};
}

inline Owned<ck_graph> open_graph(const fs::path& name, uint64_t flags = 0) {
  const ck_open_options options{.struct_size = sizeof options, .flags = flags, .seed = 1};
  ck_graph* graph = nullptr;
  ok(ck_graph_open(name.c_str(), &options, &graph));
  return {graph, ck_graph_free};
}

inline Owned<ck_registry> new_registry(const char* backend) {
  const ck_registry_options options{sizeof options, backend, CK_REGISTRY_STRICT};
  ck_registry* registry = nullptr;
  ok(ck_registry_new(&options, &registry));
  return {registry, ck_registry_free};
}

inline Owned<ck_model> new_model(const Owned<ck_graph>& graph, const ck_registry* registry = nullptr) {
  ck_model* model = nullptr;
  ok(ck_model_new(graph.get(), registry, &model));
  return {model, ck_model_free};
}

inline Owned<ck_plan> new_plan(const Owned<ck_model>& model, uint64_t mode, int64_t context = 0) {
  const ck_plan_options options{
      .struct_size = sizeof options, .mode = mode, .context = context, .threads = 1};
  ck_plan* plan = nullptr;
  ok(ck_plan_new(model.get(), &options, &plan));
  return {plan, ck_plan_free};
}

inline Owned<ck_session> new_session(const Owned<ck_model>& model, int64_t context = 0, int64_t threads = 1) {
  const ck_session_options options{sizeof options, context, threads};
  ck_session* session = nullptr;
  ok(ck_session_new(model.get(), &options, &session));
  return {session, ck_session_free};
}

template <class Handle, class Info>
const Info& info_of(const Owned<Handle>& handle, ck_status (*describe)(const Handle*, const Info**)) {
  const Info* info = nullptr;
  ok(describe(handle.get(), &info));
  return *info;
}

template <class T>
std::span<const T> values_in(const ck_array& array) {
  return {static_cast<const T*>(array.data), array.bytes / sizeof(T)};
}

/// A model with random weights, a tokenizer that adds a start token, and a template that writes one.
inline void write_chat_model(const TempDir& folder) {
  folder.write("config.json", R"({"model_type": "llama", "vocab_size": 482, "eos_token_id": 481,
      "hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64, "num_hidden_layers": 2})");
  folder.write("tokenizer_config.json", R"({"bos_token": "<|begin_of_text|>", "chat_template":
      "{{ bos_token }}{% for m in messages %}{{ m.content }}<|eot_id|>{% endfor %}"})");
  fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder.path());
}

}  // namespace ck::test
