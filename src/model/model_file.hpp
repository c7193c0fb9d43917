#pragma once

#include "hingefit/output_file.hpp"
#include "model/model.hpp"
#include "support/tensor_file.hpp"

namespace hingefit {

void write_model(const ModelData& model, const ByteSink& write);
/// Throws InputError.
ModelData read_model(const InputFile& file);

}  // namespace hingefit
