#include "io/data_file.hpp"

#include <fmt/core.h>

#include "hingefit/errors.hpp"
#include "io/csv/reader.hpp"
#include "io/npy.hpp"

namespace hingefit {
namespace {

// A fixed size, so that the model does not depend on how much memory the machine has.
constexpr std::size_t most_bytes_to_shuffle_freely = std::size_t{64} << 20;

Dataset dataset_of(const std::shared_ptr<const InputFile>& file, const DataOptions& options) {
  return Dataset(std::make_shared<Table>(read_table(file, options)));
}

}  // namespace

Table read_table(const std::shared_ptr<const InputFile>& file, const DataOptions& options,
                 const Schema* schema) {
  NpyArray targets;
  if (!options.target_file.empty()) targets = parse_npy(InputFile::open(options.target_file));
  Table table;
  if (is_npy(file->bytes())) {
    const NpyArray array = parse_npy(file);
    table = table_of(array.matrix, targets.matrix, options, file->name());
    table.layout = "an NPY array of " + array.type;
    table.storage.push_back(array.storage);
    if (array.is_mapped && file->bytes().size() > most_bytes_to_shuffle_freely) {
      table.on_disk.push_back(array.matrix);
      if (targets.is_mapped) table.on_disk.push_back(targets.matrix);
    }
  } else {
    table = csv::read(*file, options, schema);
    if (targets.storage) append_targets(table, targets.matrix);
  }
  table.storage.push_back(targets.storage);
  return table;
}

Dataset read_data(const std::filesystem::path& path, const DataOptions& options) {
  return dataset_of(InputFile::open(path), options);
}

Dataset read_csv(const std::filesystem::path& path, const DataOptions& options) {
  const auto file = InputFile::open(path);
  if (is_npy(file->bytes())) throw InputError(file->name() + " is an NPY file; use read_npy or read_data");
  return dataset_of(file, options);
}

Dataset read_npy(const std::filesystem::path& path, const DataOptions& options) {
  const auto file = InputFile::open(path);
  if (!is_npy(file->bytes())) throw InputError(file->name() + " is not an NPY file, as numpy.save writes");
  return dataset_of(file, options);
}

}  // namespace hingefit
