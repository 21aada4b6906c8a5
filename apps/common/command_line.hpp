// What all the commands share: options, subcommands, output and exit codes.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace ck::cli {

enum ExitCode { success = 0, failure = 1, bad_usage = 2, backend_unavailable = 3, interrupted = 130 };

class UsageError : public Error {
 public:
  using Error::Error;
};

using Arguments = std::vector<std::string>;

/// Declares options and reads them into variables, which keep their values if the option is absent.
/// A name may add a short form, as in "output,o".
class CommandLine {
 public:
  CommandLine(std::string usage, std::string summary);
  ~CommandLine();

  /// Starts a section of the help.
  void section(const char* title);
  void flag(const char* name, bool& value, const char* help);
  /// `take` gets the option's text, and throws an Error if it is not valid.
  void option(const char* name, const char* placeholder, std::function<void(const std::string&)> take,
              const char* help);
  /// The same for an option that may be given several times.
  void repeated(const char* name, const char* placeholder, std::function<void(const std::string&)> take,
                const char* help);
  void positional(std::string& value);
  /// Takes all that are left.
  void positionals(Arguments& values);

  /// A name or a path, which an unset shell variable must not turn into "absent".
  void text(const char* name, const char* placeholder, std::string& value, const char* help);
  void text(const char* name, const char* placeholder, fs::path& value, const char* help);
  /// Any text, the empty one too.
  void text(const char* name, const char* placeholder, std::optional<std::string>& value, const char* help);
  /// For any integer variable that holds the range, or an optional one.
  void integer(const char* name, auto& value, int64_t min, int64_t max, const char* help) {
    option(
        name, "N", [&value, min, max](const std::string& given) { value = parse_integer(given, min, max); },
        help);
  }
  /// For a double, or an optional one.
  void real(const char* name, auto& value, double min, double max, const char* help) {
    option(
        name, "X", [&value, min, max](const std::string& given) { value = parse_real(given, min, max); },
        help);
  }
  /// For a DType, or an optional one.
  void dtype(const char* name, auto& value, ck_dtype_set allowed, const char* help) {
    option(
        name, "D", [&value, allowed](const std::string& given) { value = parse_one_of(given, allowed); },
        help);
  }
  /// One of the `weight_dtypes`, also by the name of its mix.
  void weight_dtype(const char* name, std::optional<DType>& value, const char* help);

  /// Returns false once it has answered --help or --version. Throws UsageError.
  [[nodiscard]] bool parse(const Arguments& arguments);

  static int64_t parse_integer(std::string_view text, int64_t min, int64_t max);

 private:
  static double parse_real(std::string_view text, double min, double max);
  static DType parse_one_of(std::string_view text, ck_dtype_set allowed);

  struct Options;
  std::unique_ptr<Options> options_;
};

inline constexpr int64_t max_count = std::numeric_limits<int32_t>::max();
inline constexpr ck_dtype_set any_dtype = ~ck_dtype_set{0};
inline constexpr int64_t max_seed = std::numeric_limits<int64_t>::max();

using Command = std::function<int(const Arguments&)>;

struct Subcommand {
  const char* name;
  const char* summary;
  Command run;
};

/// Runs the subcommand that the first argument names.
int dispatch(const char* program, const char* summary, std::span<const Subcommand> subcommands,
             const Arguments& arguments);

/// The whole of main(): runs `command`, and turns an exception into a message and an exit code.
int run_main(const char* program, int argc, char** argv, const Command& command);

/// Writes to standard output at once, and fails if that cannot be done.
void print(std::string_view text);
/// Writes to standard error.
void report(std::string_view text);

}  // namespace ck::cli
