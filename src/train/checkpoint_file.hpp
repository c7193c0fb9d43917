#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/output_file.hpp"
#include "support/input_file.hpp"

namespace hingefit {

struct CheckpointData {
  std::map<std::string, std::string> settings{};        ///< What the training was, by name.
  std::map<std::string, std::vector<double>> arrays{};  ///< Where it had come to.
  int version = 0;                                      ///< Of the file that it was read from, or 0.
};

void write_checkpoint(const CheckpointData& checkpoint, OutputFile& output);
/// Throws InputError.
CheckpointData read_checkpoint(const InputFile& file);

}  // namespace hingefit
