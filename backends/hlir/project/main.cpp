#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "runner.hpp"

namespace {

constexpr const char* usage = R"(Usage: model [options]

  --tokens 1,2,3   Continue these token ids greedily, and print the new ones
  --max-tokens N   Default: 256. The end of the context stops it too
  --stop 1,2       Stop after any of these ids
  --logits FILE    Write the logits of each token that the model has seen, as rows of fp32
  --in FILE        Or run one step. Give a file of raw bytes for each input,
  --out FILE       and for each output, in the order of manifest.json
  --dump NAME      Or print a program as the builder sees it
  --weights FILE   Default: the emitted file, in the working directory
  --device N       Default: 0
)";

using Ids = std::vector<int32_t>;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Options {
  Ids tokens;
  Ids stop;
  int32_t max_tokens = 256;
  int32_t device = 0;
  std::string logits;
  std::string dump;
  std::string weights;
  std::vector<std::string> in;
  std::vector<std::string> out;
};

int32_t parse_count(const std::string& text) {
  std::istringstream stream(text);
  int32_t count = -1;
  if (!(stream >> count) || !stream.eof() || count < 0)
    throw UsageError("\"" + text + "\" is not a whole number from 0");
  return count;
}

Ids parse_ids(const std::string& text) {
  Ids ids;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) ids.push_back(parse_count(item));
  return ids;
}

void set_option(Options& options, const std::string& name, const std::string& value) {
  if (name == "--tokens") {
    options.tokens = parse_ids(value);
  } else if (name == "--stop") {
    options.stop = parse_ids(value);
  } else if (name == "--max-tokens") {
    options.max_tokens = parse_count(value);
  } else if (name == "--device") {
    options.device = parse_count(value);
  } else if (name == "--logits") {
    options.logits = value;
  } else if (name == "--dump") {
    options.dump = value;
  } else if (name == "--weights") {
    options.weights = value;
  } else if (name == "--in" || name == "--out") {
    (name == "--in" ? options.in : options.out).push_back(value);
  } else {
    throw UsageError("unknown option " + name);
  }
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t equals = word.find('=');
    if (equals == std::string::npos && ++i == words.size()) throw UsageError(word + " needs a value");
    set_option(options, word.substr(0, equals),
               equals == std::string::npos ? words[i] : word.substr(equals + 1));
  }
  const std::vector<bool> tasks{!options.tokens.empty(), !options.out.empty(), !options.dump.empty()};
  if (std::count(tasks.begin(), tasks.end(), true) != 1)
    throw UsageError("give one of --tokens, --out and --dump");
  return options;
}

Bytes read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + ": cannot open it");
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

void write_file(const std::string& path, const Bytes& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!file.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush())
    throw std::runtime_error(path + ": cannot write it");
}

/// Pairs the names of the ports that have this role with the files given for them.
std::map<std::string, std::string> files_for(const std::vector<Port>& ports, Role role,
                                             const std::vector<std::string>& paths,
                                             const std::string& option) {
  std::vector<std::string> names;
  for (const Port& port : ports) {
    if (port.role == role) names.emplace_back(port.name);
  }
  if (names.size() != paths.size())
    throw UsageError(option + " is needed " + std::to_string(names.size()) + " times");
  std::map<std::string, std::string> files;
  for (size_t i = 0; i < names.size(); ++i) files[names[i]] = paths[i];
  return files;
}

void run_once(const Model& model, const Options& options) {
  const Program& program = model.programs.front();
  const auto targets = files_for(program.outputs, Role::output, options.out, "--out");
  std::map<std::string, Bytes> inputs;
  for (const auto& file : files_for(program.inputs, Role::input, options.in, "--in"))
    inputs[file.first] = read_file(file.second);
  for (const auto& output : Runner(model, options.device).run(program, inputs))
    write_file(targets.at(output.first), output.second);
}

const Port* find_port(const std::vector<Port>& ports, const std::string& name, Role role) {
  const auto found = std::find_if(ports.begin(), ports.end(),
                                  [&](const Port& port) { return port.name == name && port.role == role; });
  return found == ports.end() ? nullptr : &*found;
}

size_t tokens_per_step(const Program& program) {
  const Port* tokens = find_port(program.inputs, "tokens", Role::input);
  if (tokens == nullptr || find_port(program.outputs, "logits", Role::output) == nullptr)
    throw UsageError("this is not a text model; use --in and --out");
  return tokens->bytes / sizeof(int32_t);
}

Bytes bytes_of(const Ids& ids) {
  Bytes bytes(ids.size() * sizeof(int32_t));
  std::memcpy(bytes.data(), ids.data(), bytes.size());
  return bytes;
}

/// Runs the tokens of `text` from `first` on, and returns the logits of the last. With `all`, it appends
/// those of each to that.
std::vector<float> feed(Runner& runner, const Program& program, const Ids& text, size_t first, Bytes* all) {
  const size_t step = tokens_per_step(program);
  std::vector<float> last;
  for (; first < text.size(); first += step) {
    // A short step is filled up with its last token, which only writes the same slot of the cache again.
    Ids tokens(step);
    Ids positions(step);
    for (size_t i = 0; i < step; ++i) {
      positions[i] = static_cast<int32_t>(std::min(first + i, text.size() - 1));
      tokens[i] = text[positions[i]];
    }
    std::map<std::string, Bytes> inputs{{"tokens", bytes_of(tokens)}, {"positions", bytes_of(positions)}};
    if (find_port(program.inputs, "lengths", Role::input) != nullptr)
      inputs["lengths"] = bytes_of(Ids(step, static_cast<int32_t>(text.size())));
    const Bytes logits = std::move(runner.run(program, inputs).at("logits"));
    const size_t row_bytes = logits.size() / step;
    const char* end = logits.data() + std::min(step, text.size() - first) * row_bytes;
    if (all != nullptr) all->insert(all->end(), logits.data(), end);
    last.resize(row_bytes / sizeof(float));
    std::memcpy(last.data(), end - row_bytes, row_bytes);
  }
  return last;
}

/// Runs the last token of `text`, or all again if LongRoPE now turns them by other angles.
std::vector<float> feed_last(Runner& runner, const Model& model, const Ids& text, Bytes* all) {
  const Program& decode = model.programs.back();
  const Port* lengths = find_port(decode.inputs, "lengths", Role::input);
  if (lengths != nullptr && static_cast<int64_t>(text.size()) == lengths->long_from + 1)
    feed(runner, model.programs.front(), text, 0, nullptr);
  return feed(runner, decode, text, text.size() - 1, all);
}

void generate(const Model& model, const Options& options) {
  const Program& prefill = model.programs.front();
  const Program& decode = model.programs.back();
  if (decode.name != "decode" || tokens_per_step(decode) != 1)
    throw UsageError("this is not a text model; use --in and --out");
  const Port* positions = find_port(decode.inputs, "positions", Role::input);
  const size_t context = positions != nullptr && positions->limit > 0 ? positions->limit : INT32_MAX;
  if (options.tokens.size() > context)
    throw std::runtime_error("the tokens do not fit the context of " + std::to_string(context));

  Runner runner(model, options.device);
  Bytes all_logits;
  Bytes* all = options.logits.empty() ? nullptr : &all_logits;
  Ids text = options.tokens;
  std::vector<float> logits = feed(runner, prefill, text, 0, all);
  for (int32_t count = 1; count <= options.max_tokens && text.size() < context; ++count) {
    text.push_back(static_cast<int32_t>(std::max_element(logits.begin(), logits.end()) - logits.begin()));
    std::cout << (count == 1 ? "" : ",") << text.back() << std::flush;
    const bool stops = std::count(options.stop.begin(), options.stop.end(), text.back()) > 0;
    if (stops || count == options.max_tokens || text.size() == context) break;
    logits = feed_last(runner, model, text, all);
  }
  std::cout << '\n';
  if (all != nullptr) write_file(options.logits, all_logits);
}

void dump(const Model& model, const std::string& name) {
  const auto found = std::find_if(model.programs.begin(), model.programs.end(),
                                  [&](const Program& program) { return program.name == name; });
  if (found == model.programs.end()) throw UsageError("there is no program \"" + name + "\"");
  std::cout << module_text(*found);
}

void run(const std::vector<std::string>& words) {
  if (std::count(words.begin(), words.end(), "--help") > 0) {
    std::cout << usage;
    return;
  }
  const Options options = parse_options(words);
  Model model = describe_model();
  if (!options.weights.empty()) model.weights_file = options.weights;
  if (!options.dump.empty()) dump(model, options.dump);
  if (!options.out.empty()) run_once(model, options);
  if (!options.tokens.empty()) generate(model, options);
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv + 1, argv + argc});
    return cleanup_failed() ? 1 : 0;
  } catch (const UsageError& error) {
    std::cerr << "model: " << error.what() << "\n\n" << usage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "model: " << error.what() << '\n';
    return 1;
  }
}
