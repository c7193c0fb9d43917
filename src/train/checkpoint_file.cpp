#include "train/checkpoint_file.hpp"

#include "hingefit/errors.hpp"
#include "support/tensor_file.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr TensorFormat checkpoint_format{.name = "hingefit checkpoint", .version = 3};
constexpr std::string_view setting_prefix = "setting.";

}  // namespace

void write_checkpoint(const CheckpointData& checkpoint, OutputFile& output) {
  TensorFile contents;
  for (const auto& [name, value] : checkpoint.settings)
    contents.metadata[std::string(setting_prefix) + name] = value;
  for (const auto& [name, values] : checkpoint.arrays)
    contents.tensors[name] = Tensor::of(values, {std::ssize(values)});
  write_tensor_file(contents, checkpoint_format, [&](std::string_view bytes) { output.write(bytes); });
}

CheckpointData read_checkpoint(const InputFile& file) {
  const TensorFile contents = read_tensor_file(file, checkpoint_format);
  CheckpointData checkpoint{.version =
                                static_cast<int>(plain_number(contents.metadata.at("version")).value_or(1))};
  for (const auto& [name, value] : contents.metadata) {
    if (name.starts_with(setting_prefix)) checkpoint.settings[name.substr(setting_prefix.size())] = value;
  }
  for (const auto& [name, tensor] : contents.tensors) {
    if (!tensor.doubles) throw InputError(file.name() + " is damaged: a checkpoint holds only doubles");
    std::vector<double>& values = checkpoint.arrays[name];
    values.resize(tensor.bytes.size() / sizeof(double));
    tensor.bytes.copy(reinterpret_cast<char*>(values.data()), tensor.bytes.size());
  }
  return checkpoint;
}

}  // namespace hingefit
