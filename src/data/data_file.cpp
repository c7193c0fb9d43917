#include "data/data_file.hpp"

#include "data/csv/reader.hpp"
#include "data/image.hpp"
#include "data/npy.hpp"
#include "hingefit/errors.hpp"
#include "support/charset.hpp"
#include "support/unpack.hpp"

namespace hingefit {
namespace {

// A fixed size, so that the model does not depend on how much memory the machine has.
constexpr std::size_t most_bytes_to_shuffle_freely = std::size_t{64} << 20;

using File = std::shared_ptr<const InputFile>;

enum class Format : std::uint8_t { any, text, npy };

// A mapped array is read for as long as the table is used.
void keep(Table& table, const NpyArray& array, const File& file) {
  table.storage.push_back(array.storage);
  if (array.is_mapped) table.file_checks.emplace_back([file] { file->check_unchanged(); });
}

auto read_unchanged(const File& file, const auto& read) {
  return checked_afterwards([&] { return read(unpacked(file)); }, [&] { file->check_unchanged(); });
}

Table table_in(const File& file, const DataOptions& options, const Schema* schema, Format format) {
  if (format == Format::text && is_npy(file->bytes()))
    throw InputError(file->name() + " is an NPY file; use read_npy or read_data");
  if (format == Format::npy && !is_npy(file->bytes()))
    throw InputError(file->name() + " is not an NPY file, as numpy.save writes");
  if (is_image(file->bytes())) {
    if (format != Format::any) throw InputError(file->name() + " is a picture; use read_data");
    if (!options.target_file.empty())
      throw OptionError("a picture has its own targets, and so no --target-file");
    return read_image(*file, options);
  }
  const File target_file = options.target_file.empty() ? nullptr : InputFile::open(options.target_file);
  const NpyArray targets = target_file ? read_unchanged(target_file, parse_npy) : NpyArray();
  Table table;
  if (is_npy(file->bytes())) {
    const NpyArray array = parse_npy(file);
    table = table_of(array.matrix, targets.matrix, options, file->name());
    table.layout = "an NPY array of " + array.type;
    keep(table, array, file);
    if (array.is_mapped && file->bytes().size() > most_bytes_to_shuffle_freely) {
      table.on_disk.push_back(array.matrix);
      if (targets.is_mapped) table.on_disk.push_back(targets.matrix);
    }
  } else {
    const Utf8Text text = as_utf8(file, options.charset);
    table = csv::read(*text.file, options, schema);
    if (!text.charset.empty()) table.layout += ", in " + text.charset;
    if (targets.storage) append_targets(table, targets.matrix);
  }
  keep(table, targets, target_file);
  return table;
}

Dataset dataset_in(const std::filesystem::path& path, const DataOptions& options, Format format) {
  const auto read = [&](const File& file) { return table_in(file, options, nullptr, format); };
  return Dataset(std::make_shared<Table>(read_unchanged(InputFile::open(path), read)));
}

}  // namespace

Table read_table(const File& file, const DataOptions& options, const Schema* schema) {
  return read_unchanged(
      file, [&](const File& contents) { return table_in(contents, options, schema, Format::any); });
}

Dataset read_data(const std::filesystem::path& path, const DataOptions& options) {
  return dataset_in(path, options, Format::any);
}
Dataset read_csv(const std::filesystem::path& path, const DataOptions& options) {
  return dataset_in(path, options, Format::text);
}
Dataset read_npy(const std::filesystem::path& path, const DataOptions& options) {
  return dataset_in(path, options, Format::npy);
}

}  // namespace hingefit
