#pragma once

#include "hingefit/output_file.hpp"
#include "model/model.hpp"
#include "support/input_file.hpp"

namespace hingefit {

void write_model(const ModelData& model, OutputFile& output);
/// Throws InputError.
ModelData read_model(const InputFile& file);

}  // namespace hingefit
