#include "common/command_line.hpp"

#include <unistd.h>

#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <deque>
#include <sstream>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/positional_options.hpp>
#include <boost/program_options/variables_map.hpp>

#include "common/messages.hpp"
#include "common/terminal_text.hpp"
#include "host/discovery.hpp"
#include "ops/precision.hpp"

namespace ck::cli {

namespace po = boost::program_options;

namespace {

constexpr unsigned help_width = 100;

template <class Number>
Number parse_number(std::string_view text, Number min, Number max, const char* kind) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool in_range = value >= min && value <= max;
  if (error != std::errc() || end != text.end() || !in_range) {
    fail("expected {} from {} to {}, found \"{}\"", kind, min, max, text);
  }
  return value;
}

std::string_view not_empty(std::string_view text) {
  if (text.empty()) fail("the value is empty");
  return text;
}

}  // namespace

struct CommandLine::Options {
  std::string usage;
  std::string summary;
  std::deque<po::options_description> sections;
  std::vector<std::string*> positionals;
  Arguments* further_positionals = nullptr;
};

CommandLine::CommandLine(std::string usage, std::string summary)
    : options_(std::make_unique<Options>(Options{std::move(usage), std::move(summary)})) {
  section("Options");
  options_->sections.back().add_options()("help,h", "Show this help")("version", "Show the version");
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const char* title) { options_->sections.emplace_back(title, help_width); }

void CommandLine::flag(const char* name, bool& value, const char* help) {
  options_->sections.back().add_options()(name, po::bool_switch(&value), help);
}

void CommandLine::option(const char* name, const char* placeholder,
                         std::function<void(const std::string&)> take, const char* help) {
  const std::string_view names = name;
  const auto notify = [flag = fmt::format("--{}", names.substr(0, names.find(','))), take = std::move(take)](
                          const std::string& given) { about(flag, [&] { take(given); }); };
  options_->sections.back().add_options()(
      name, po::value<std::string>()->value_name(placeholder)->notifier(notify), help);
}

void CommandLine::repeated(const char* name, const char* placeholder,
                           std::function<void(const std::string&)> take, const char* help) {
  const auto notify = [flag = fmt::format("--{}", name), take = std::move(take)](const Arguments& all) {
    for (const std::string& given : all) about(flag, [&] { take(given); });
  };
  options_->sections.back().add_options()(
      name, po::value<Arguments>()->value_name(placeholder)->notifier(notify), help);
}

void CommandLine::positional(std::string& value) { options_->positionals.push_back(&value); }
void CommandLine::positionals(Arguments& values) { options_->further_positionals = &values; }

void CommandLine::text(const char* name, const char* placeholder, std::string& value, const char* help) {
  option(name, placeholder, [&value](const std::string& given) { value = not_empty(given); }, help);
}

void CommandLine::text(const char* name, const char* placeholder, fs::path& value, const char* help) {
  option(name, placeholder, [&value](const std::string& given) { value = not_empty(given); }, help);
}

void CommandLine::text(const char* name, const char* placeholder, std::optional<std::string>& value,
                       const char* help) {
  option(name, placeholder, [&value](const std::string& given) { value = given; }, help);
}

void CommandLine::weight_dtype(const char* name, std::optional<DType>& value, const char* help) {
  const auto read = [&value](const std::string& given) {
    value = parse_weight_dtype(given);
    if (!value) fail("expected one of {}, found \"{}\"", describe_weight_dtypes(), given);
  };
  option(name, "D", read, help);
}

double CommandLine::parse_real(std::string_view text, double min, double max) {
  return parse_number(text, min, max, "a number");
}

DType CommandLine::parse_one_of(std::string_view text, ck_dtype_set allowed) {
  const std::optional<DType> parsed = parse_dtype(text);
  if (!parsed || (bit(*parsed) & allowed) == 0)
    fail("expected one of {}, found \"{}\"", describe_dtypes(allowed), text);
  return *parsed;
}

int64_t CommandLine::parse_integer(std::string_view text, int64_t min, int64_t max) {
  // Such as 1e4 or 10000.0. Further up, a double would round the number.
  double value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value).ptr == text.end();
  const bool is_whole = is_number && value >= 1 && value < 0x1p53 && value == std::floor(value);
  return parse_number(is_whole ? fmt::format("{:.0f}", value) : std::string(text), min, max,
                      "a whole number");
}

bool CommandLine::parse(const Arguments& arguments) {
  po::options_description all(help_width);
  for (const po::options_description& section : options_->sections) all.add(section);
  po::variables_map values;
  Arguments positionals;
  try {
    // Abbreviations are off, since each new option would break some of them.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const po::parsed_options parsed = po::command_line_parser(arguments).options(all).style(style).run();
    positionals = po::collect_unrecognized(parsed.options, po::include_positional);
    po::store(parsed, values);
    po::notify(values);
  } catch (const std::exception& error) {
    throw UsageError(error.what());
  }
  if (values.contains("help")) {
    std::ostringstream help;
    help << "Usage: " << options_->usage << "\n\n" << options_->summary << "\n" << all;
    print(help.str());
    return false;
  }
  if (values.contains("version")) {
    print(fmt::format("ckernel {} (backend ABI {}.{})\n", CKERNEL_VERSION, CK_ABI_MAJOR, CK_ABI_MINOR));
    return false;
  }
  for (size_t i = 0; i < positionals.size(); ++i) {
    if (i < options_->positionals.size()) {
      *options_->positionals[i] = positionals[i];
    } else if (options_->further_positionals != nullptr) {
      options_->further_positionals->push_back(positionals[i]);
    } else {
      throw UsageError(fmt::format("unexpected argument \"{}\"", positionals[i]));
    }
  }
  return true;
}

int dispatch(const char* program, const char* summary, std::span<const Subcommand> subcommands,
             const Arguments& arguments) {
  std::string list;
  for (const Subcommand& subcommand : subcommands) {
    if (!arguments.empty() && arguments.front() == subcommand.name) {
      return subcommand.run({arguments.begin() + 1, arguments.end()});
    }
    list += fmt::format("\n  {:<10}{}", subcommand.name, subcommand.summary);
  }
  if (!arguments.empty() && !arguments.front().starts_with('-')) {
    throw UsageError(fmt::format("unknown command \"{}\"", arguments.front()));
  }
  CommandLine line(fmt::format("{} COMMAND [options]", program),
                   fmt::format("{}\n\nCommands:{}", summary, list));
  if (line.parse(arguments)) throw UsageError("a command is needed");
  return success;
}

int run_main(const char* program, int argc, char** argv, const Command& command) {
  // A limit on file size then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  show_notices();
  const auto complain = [program](std::string_view message, ExitCode code) {
    report(fmt::format("{}: {}\n", program, message));
    return code;
  };
  try {
    return command({argv + 1, argv + argc});
  } catch (const UsageError& error) {
    return complain(fmt::format("{}\nTry '{} --help'.", error.what(), program), bad_usage);
  } catch (const BackendUnavailable& error) {
    return complain(message_of(error), backend_unavailable);
  } catch (const Error& error) {
    return complain(message_of(error), failure);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", failure);
  } catch (const std::exception& error) {
    return complain(error.what(), failure);
  }
}

void print(std::string_view text) {
  const std::string shown = shown_on(STDOUT_FILENO, text);
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void report(std::string_view text) {
  const std::string shown = shown_on(STDERR_FILENO, text);
  std::fwrite(shown.data(), 1, shown.size(), stderr);
}

}  // namespace ck::cli
