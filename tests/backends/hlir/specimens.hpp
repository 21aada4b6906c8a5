// The three modules that the HLIR Builder's manual prints, and help for comparing texts.
#pragma once

#include <array>

#include "helpers/commands.hpp"
#include "hlir/module.hpp"

namespace ck::test {

struct Specimen {
  /// The manual's text is the fixture hlir/NAME.mlir.
  const char* name;
  void (*build)(hlir::Module& module);
};
extern const std::array<Specimen, 3> specimens;

/// For BOOST_TEST: whether two texts are the same but for white space outside strings.
boost::test_tools::assertion_result same_ir(std::string_view ours, std::string_view theirs);

/// The command that emits `model` with the hlir backend.
Words emit_command(const fs::path& model, const std::string& format, const fs::path& folder,
                   const Words& more = {});

}  // namespace ck::test
