#include "tensors.hpp"

#include <boost/json/value.hpp>

#include "encode/encoder_graph.hpp"
#include "encode/encoder_language.hpp"
#include "formats/safetensors.hpp"
#include "host/resources.hpp"
#include "runtime/text_model.hpp"
#include "text_models.hpp"

namespace ck::cli {
namespace {

ByName<Tensor> encoder_inputs(const LoadedModel& model, const TextOptions& text) {
  if (!text.messages_file.empty() || text.system)
    throw UsageError("an encoder takes --prompt or --tokens, and no chat");
  const Graph& graph = model.engine->graph();
  const EncoderLanguage language({.graph = graph, .folder = model.folder});
  const InputOptions options{.max_length = text.context.value_or(0)};
  const EncoderInput input =
      text.prompt ? language.text(*text.prompt, options) : language.tokens(text.tokens, options);
  if (input.cut > 0) warn("the prompt is cut to {} tokens", input.ids.size());
  return input_tensors(graph, input);
}

// The ids are those that the same options give when generating.
ByName<Tensor> decoder_inputs(const LoadedModel& model, const TextOptions& text) {
  std::vector<TokenId> ids = text.tokens;
  if (ids.empty()) {
    const Language language(model.folder, !text.raw, model.generation);
    text.check_system(language);
    ids = only_request(text, language).prompt.tokens;
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(ids));
  return {{names::tokens, {DType::int32, {std::ssize(ids)}, {bytes.begin(), bytes.end()}}}};
}

}  // namespace

int run_tensors(const LoadedModel& model, const TensorFiles& files, const TextOptions& text, int threads,
                Reporter& reporter) {
  const Graph& graph = model.engine->graph();
  boost::json::object fields;
  ByName<Tensor> inputs;
  if (text.has_prompt()) {
    inputs = is_encoder(graph) ? encoder_inputs(model, text) : decoder_inputs(model, text);
    const std::span<const TokenId> ids = as_span<TokenId>(inputs.at(names::tokens).bytes);
    fields["prompt_tokens"] = boost::json::array(ids.begin(), ids.end());
  }
  if (!files.inputs.empty()) {
    check_that_it_fits(files.inputs, {{"tensors", InputFile(files.inputs).size()}});
    ByName<Tensor> stored = read_tensors(files.inputs);
    inputs.merge(stored);
    if (!stored.empty())
      fail("{}: the input '{}' comes from the prompt already", files.inputs, stored.begin()->first);
  }

  ByName<int64_t> dimensions;
  if (graph.dimensions.contains(names::context)) {
    const int64_t tokens = inputs.contains(names::tokens) ? element_count(inputs.at(names::tokens).shape) : 0;
    dimensions[names::context] = context_for(graph, text.context_for(graph, tokens));
  }
  Session session(*model.engine, threads, dimensions);
  session.profile_into(reporter.profile());
  reporter.explain(session, session.lowering_for(inputs), false);
  const ByName<Tensor> outputs = session.evaluate(inputs);
  write_tensors(files.outputs, outputs);

  boost::json::object& shapes = fields["outputs"].emplace_object();
  for (const auto& [name, tensor] : outputs)
    shapes[name] = boost::json::array(tensor.shape.begin(), tensor.shape.end());
  reporter.finish(std::move(fields));
  return success;
}

}  // namespace ck::cli
