#include "embed.hpp"

#include <chrono>

#include <boost/json/value.hpp>

#include "common/overwriting.hpp"
#include "embed_lines.hpp"
#include "encode/encoder.hpp"
#include "formats/safetensors.hpp"
#include "input_stream.hpp"
#include "interrupt.hpp"
#include "run.hpp"
#include "support/json.hpp"
#include "support/progress.hpp"

namespace ck::cli {
namespace {

/// The lines that are in memory at once: enough to fill many passes, whatever their lengths.
constexpr size_t lines_in_chunk = 2048;
constexpr int64_t bytes_in_chunk = 1 << 17;

/// Ctrl-C has come.
struct EmbeddingStopped {};

bool is_json_object(const std::string& line) {
  try {
    return line.starts_with("{\"") && Json::parse(line, "line").is_object();
  } catch (const Error&) {
    return false;
  }
}

class FileEmbedder {
 public:
  FileEmbedder(const LoadedModel& model, const EmbedOptions& options, InputStream& input, int threads)
      : options_(options),
        input_(input),
        language_(*model.encoder),
        format_(language_, options, input.name()),
        encoder_(*model.engine, threads) {}

  Encoder& encoder() { return encoder_; }

  void print_lines() {
    run([&](const std::vector<EmbeddedLine>& entries, const EncoderJob& job) {
      std::string out;
      for (size_t i = 0, done = 0; i < entries.size(); ++i) {
        const int64_t index = texts_ + static_cast<int64_t>(i);
        if (entries[i].error.empty()) {
          format_.write(index, entries[i], job.inputs()[done], job.result(done), out);
          ++done;
        } else {
          LineFormat::write_error(index, entries[i], out);
        }
      }
      print(out);
    });
  }

  /// The file starts with the number of rows, so the lines are read twice. Faults then show before the work.
  boost::json::object write_tensor(const std::string& file) {
    input_.make_regular();
    int64_t rows = 0;
    for (LineReader lines = open_lines(); const auto line = next_line(lines); ++rows) format_.check(*line);
    input_.rewind();
    stops_at_errors_ = true;
    const InterruptScope scope;
    const auto produce = [&](const ByteSink& sink) {
      run([&](const auto& /*entries*/, const EncoderJob& job) { sink(std::as_bytes(job.results())); });
      if (texts_ != rows) fail("{}: it changed while it was read", input_.name());
    };
    const char* name = language_.gives_scores() ? names::scores : names::embeddings;
    const int64_t width = EncoderJob(language_, {}, options_.result).width();
    stream_tensors(file, {{name, {DType::fp32, {rows, width}, produce}}});
    return {{"outputs", {{name, {rows, width}}}},
            {"tokens", tokens_},
            {"texts_cut", cut_},
            {"seconds", seconds()}};
  }

  /// Returns the exit code.
  int sum_up() const {
    if (cut_ > 0) {
      warn("{} of the {} texts had more than {} tokens, and lost the rest; the first is on line {}", cut_,
           texts_, options_.input.max_length != 0 ? options_.input.max_length : language_.max_length(),
           first_cut_line_);
    }
    if (language_.gives_scores() && language_.width() == 1 && !saw_pair_ && texts_ > failed_)
      warn("each text was scored alone; a reranker needs --query, or pairs in JSON Lines");
    report(fmt::format("[{} texts, {} tokens; {:.1f} texts/s, {:.0f} tok/s]\n", texts_, tokens_,
                       static_cast<double>(texts_) / seconds(), static_cast<double>(tokens_) / seconds()));
    if (failed_ > 0)
      notify(fmt::format("{} of the lines gave an error; the first: {}", failed_, first_error_));
    return failed_ > 0 ? failure : success;
  }

 private:
  using Take = std::function<void(const std::vector<EmbeddedLine>&, const EncoderJob&)>;

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  LineReader open_lines() {
    return {input_.name(), [this](std::span<char> into) { return input_.read(into); },
            max_embedded_line_bytes};
  }

  std::optional<LineReader::Line> next_line(LineReader& lines) const {
    std::optional<LineReader::Line> line = options_.reads_json() ? lines.next() : lines.next_or_blank();
    // A carriage return within a line is text. But a file that has only those would become one text.
    if (line && line->number == 1 && lines.bytes_read() == input_.size() &&
        line->text.find('\r') != std::string::npos)
      fail("{}: its lines end with CR alone; save it with LF or CRLF", input_.name());
    if (line && line->number == 1 && !options_.json_lines && !options_.reads_json() &&
        is_json_object(line->text))
      throw UsageError(input_.name() +
                       ": its first line is JSON; give --embed-format jsonl, or text to embed it as it is");
    return line;
  }

  /// A chunk ends where more would have to be waited for, so that a program can ask line by line.
  std::vector<EmbeddedLine> read_chunk(LineReader& lines) const {
    std::vector<EmbeddedLine> entries;
    const int64_t end = lines.bytes_read() + bytes_in_chunk * encoder_.threads();
    while (entries.size() < lines_in_chunk && lines.bytes_read() < end) {
      if (!entries.empty() && !lines.has_line() && input_.is_idle()) break;
      std::optional<LineReader::Line> line = next_line(lines);
      if (!line) break;
      entries.push_back({std::move(*line)});
    }
    return entries;
  }

  /// For the lines without an error.
  EncoderJob job_for(std::vector<EmbeddedLine>& entries) {
    std::vector<EncoderInput> inputs =
        encoder_.prepare(entries.size(), [&](size_t i) { return format_.read(entries[i]); });
    for (size_t i = 0; i < entries.size(); ++i) {
      const EmbeddedLine& entry = entries[i];
      if (stops_at_errors_ && !entry.error.empty()) throw Error(entry.error);
      if (!entry.error.empty() && failed_++ == 0) first_error_ = entry.error;
      if (inputs[i].cut > 0 && cut_++ == 0) first_cut_line_ = entry.line.number;
      saw_pair_ = saw_pair_ || entry.is_pair;
    }
    std::erase_if(inputs, [](const EncoderInput& input) { return input.ids.empty(); });
    return {language_, std::move(inputs), options_.result};
  }

  void run(const Take& take) {
    LineReader lines = open_lines();
    Progress progress("Encoding", input_.size().value_or(0), Progress::Unit::bytes);
    for (int64_t before = 0;; before = lines.bytes_read()) {
      std::vector<EmbeddedLine> entries = read_chunk(lines);
      if (entries.empty()) return;
      EncoderJob job = job_for(entries);
      encoder_.run(job, [&] {
        if (InterruptScope::requested()) throw EmbeddingStopped();
        progress.update(before + (lines.bytes_read() - before) * job.tokens_done() / job.tokens());
      });
      take(entries, job);
      texts_ += std::ssize(entries);
      tokens_ += job.tokens();
    }
  }

  const EmbedOptions& options_;
  InputStream& input_;
  const EncoderLanguage& language_;
  LineFormat format_;
  Encoder encoder_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// A tensor has no place for an error.
  bool stops_at_errors_ = false;
  bool saw_pair_ = false;
  int64_t texts_ = 0;
  int64_t tokens_ = 0;
  int64_t cut_ = 0;
  int64_t first_cut_line_ = 0;
  int64_t failed_ = 0;
  std::string first_error_;
};

}  // namespace

int run_embed(const EmbedTask& task, ModelArguments model, const ComputeOptions& compute) {
  const auto& [options, tensor_file, explain, profile] = task;
  InputStream input(options.file);
  model.options.task = options.query ? Task::score : Task::embed;
  const LoadedModel loaded = load(model, compute);
  if (!loaded.encoder) {
    throw UsageError(fmt::format(
        "{} is not an encoder; --embed needs an embedding model, a reranker or a classifier", model.name));
  }
  check_output(tensor_file, extension::tensors, places_of(model.name, loaded.folder, loaded.engine->graph()),
               {options.file == "-" ? "/dev/stdin" : options.file});
  Reporter reporter(compute, loaded.engine->graph(), explain, profile);
  FileEmbedder embedder(loaded, options, input, compute.threads);
  Encoder& encoder = embedder.encoder();
  encoder.profile_into(reporter.profile());
  reporter.explain(encoder.session(), encoder.usual_lowering(), true);
  try {
    if (tensor_file.empty()) {
      embedder.print_lines();
      reporter.finish_on_standard_error();
    } else {
      reporter.finish(embedder.write_tensor(tensor_file));
    }
  } catch (const EmbeddingStopped&) {
    return interrupted;
  }
  return embedder.sum_up();
}

}  // namespace ck::cli
