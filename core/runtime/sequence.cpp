#include "runtime/sequence.hpp"

#include <algorithm>
#include <numeric>

namespace ck {
namespace {

constexpr const char* not_a_decoder = "the graph is not a text model";

void require_text_model(const Graph& graph) {
  const Buffer* logits = BufferIndex(graph).find(names::logits);
  const auto has_a_row_per = [&](const char* dimension) { return logits->shape[0] == Axis{dimension}; };
  if (logits == nullptr || logits->role != Role::output || logits->dtype != DType::fp32 ||
      logits->shape.size() != 2 || !(has_a_row_per(names::output_tokens) || has_a_row_per(names::tokens))) {
    fail("{}: it has no fp32 output 'logits' of shape [output_tokens, vocab]", not_a_decoder);
  }
  const std::string& vocab = logits->shape[1].dim;
  if (vocab == names::tokens || vocab == names::output_tokens || vocab == names::context) {
    fail("{}: the width of 'logits' depends on '{}'", not_a_decoder, vocab);
  }
  for (const Buffer& buffer : graph.buffers) {
    const bool supplied = (buffer.name == names::tokens || buffer.name == names::positions) &&
                          buffer.dtype == DType::int32 && buffer.shape == std::vector{Axis{names::tokens}};
    if (buffer.role == Role::input && !supplied)
      fail("{}: it has the input '{}'", not_a_decoder, buffer.name);
    if (buffer.role != Role::input && (buffer.name == names::tokens || buffer.name == names::positions))
      fail("{}: its buffer '{}' is not an input", not_a_decoder, buffer.name);
  }
}

int64_t vocab_of(const Graph& graph) {
  require_text_model(graph);
  return graph.shape_of(BufferIndex(graph).at(names::logits))[1];
}

// State that is not stored by position, such as a recurrent layer's, has no earlier value to go back to.
const Node* node_that_cannot_rewind(const Plan& plan) {
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (plan.nodes[i].op.has_state() && !plan.nodes[i].op.slot_arg()) return &plan.graph.nodes[i];
  }
  return nullptr;
}

}  // namespace

int64_t context_for(const Graph& graph, int64_t wanted) {
  const auto window = graph.dimensions.find(names::context);
  if (window == graph.dimensions.end()) fail("{}: it has no dimension 'context'", not_a_decoder);
  if (wanted > window->second) {
    fail("a context of {} tokens is more than the model's window of {}", wanted, window->second);
  }
  return wanted == 0 ? window->second : wanted;
}

Sequence::Sequence(Engine& engine, const SequenceOptions& options)
    : context_(context_for(engine.graph(), options.context)),
      chunk_(engine.graph().mode == Mode::decode ? 1 : options.chunk),
      vocab_(vocab_of(engine.graph())),
      session_(engine, options.threads, {{names::context, context_}}) {}

int64_t Sequence::chunk(Logits wanted) const {
  constexpr int64_t most_rows_of_logits = 128;
  return wanted == Logits::all ? std::min(chunk_, most_rows_of_logits) : chunk_;
}

Lowering Sequence::lowering_for(int64_t tokens, Logits wanted) const {
  return {.mode = session_.graph().mode.value_or(tokens == 1 ? Mode::decode : Mode::prefill),
          .dimensions = {{names::tokens, tokens}, {names::output_tokens, wanted == Logits::all ? tokens : 1}},
          .outputs = wanted != Logits::none};
}

const Sequence::Compiled& Sequence::compiled_for(int64_t tokens, Logits wanted) {
  Compiled& compiled = tokens == 1 ? decode_ : prefill_;
  if (tokens == 1) wanted = Logits::last;
  if (compiled.program && compiled.count == tokens && compiled.wanted == wanted) return compiled;

  compiled = {};
  std::shared_ptr<Program> program = session_.compile(lowering_for(tokens, wanted));
  history_.reserve(context_);  // Not before the context is known to fit.
  compiled = {.count = tokens,
              .wanted = wanted,
              .tokens = program->place_of(names::tokens),
              .positions = program->place_of(names::positions),
              .logits = program->place_of(names::logits)};
  if (compiled.tokens.bytes == 0 || (wanted != Logits::none && compiled.logits.bytes == 0)) {
    fail("{}: it lacks 'tokens' or 'logits' in this mode", not_a_decoder);
  }
  if (const Node* node = node_that_cannot_rewind(program->plan())) unrewindable_ = node->name;
  compiled.program = std::move(program);
  return compiled;
}

std::optional<std::span<const float>> Sequence::compute(std::span<const int32_t> tokens, Logits wanted) {
  const Compiled& compiled = compiled_for(std::ssize(tokens), wanted);
  Program& program = *compiled.program;
  std::ranges::copy(tokens, as_span<int32_t>(program.buffer(compiled.tokens)).begin());
  const std::span<int32_t> positions = as_span<int32_t>(program.buffer(compiled.positions));
  std::iota(positions.begin(), positions.end(), static_cast<int32_t>(computed_));
  if (!session_.run(program)) return std::nullopt;
  computed_ += std::ssize(tokens);
  const std::span<const float> logits = as_span<const float>(program.buffer(compiled.logits));
  return compiled.wanted == Logits::last ? logits.last(vocab_) : logits;
}

// After a failure, such as a lack of memory, the next step goes on with the rest.
void Sequence::compute_history() {
  while (computed_ < std::ssize(history_)) {
    const std::span<const int32_t> rest = history().subspan(computed_);
    compute(rest.first(std::min(chunk_, std::ssize(rest))), Logits::none);
  }
}

std::span<const float> Sequence::step(std::span<const int32_t> tokens, Logits wanted) {
  const int64_t count = std::ssize(tokens);
  const int64_t position = std::ssize(history_);
  if (count == 0 || count > chunk_) fail("a step takes from 1 to {} tokens, not {}", chunk_, count);
  if (position + count > context_) fail("{} tokens do not fit the context of {}", position + count, context_);

  compute_history();
  std::optional<std::span<const float>> logits = compute(tokens, wanted);
  if (!logits) {
    decode_ = prefill_ = {};
    session_.widen_state();
    computed_ = 0;
    compute_history();
    logits = compute(tokens, wanted);
  }
  history_.insert(history_.end(), tokens.begin(), tokens.end());
  return logits.value();
}

std::span<const float> Sequence::feed(std::span<const int32_t> tokens, Logits wanted,
                                      const AfterStep& after_step) {
  for (int64_t done = 0;;) {
    const std::span<const int32_t> rest = tokens.subspan(done);
    const int64_t count = std::min(chunk(wanted), std::ssize(rest));
    const bool is_last = count == std::ssize(rest);
    const std::span<const float> logits =
        step(rest.first(count), is_last || wanted == Logits::all ? wanted : Logits::none);
    done += count;
    if (after_step && !after_step(done, logits)) return {};
    if (is_last) return logits;
  }
}

void Sequence::rewind(int64_t length) {
  if (length >= std::ssize(history_)) return;
  if (!unrewindable_.empty())
    fail("node '{}' keeps state that cannot be taken back to an earlier token", unrewindable_);
  history_.resize(length);
  computed_ = std::min(computed_, length);
}

}  // namespace ck
