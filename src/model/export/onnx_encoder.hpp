#pragma once

#include "model/export/onnx_graph.hpp"
#include "model/model.hpp"

namespace hingefit::onnx {

/// From [row][input] to the features of the model's encoders, as [member][row][feature].
Value add_encoders(Graph& graph, const ModelData& model, const Value& inputs);

}  // namespace hingefit::onnx
