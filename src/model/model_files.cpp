#include "data/column_views.hpp"
#include "data/data_file.hpp"
#include "model/model.hpp"
#include "model/model_file.hpp"

namespace hingefit {

Model Model::load(const std::filesystem::path& path) {
  return make_model(read_model(*InputFile::open(path)));
}

void Model::save(const std::filesystem::path& path) const {
  OutputFile output(path);
  write_model(*data_, [&](std::string_view bytes) { output.write(bytes); });
  output.commit();
}

Model Model::from_bytes(std::string bytes) { return make_model(read_model({"the model", std::move(bytes)})); }

std::string Model::bytes() const {
  std::string all;
  write_model(*data_, [&](std::string_view bytes) { all += bytes; });
  return all;
}

Dataset Model::read(std::span<const ColumnView> columns, const DataOptions& options) const {
  return Dataset(std::make_shared<Table>(table_of(columns, options, &data_->encoding.schema())));
}

Dataset Model::read(const std::filesystem::path& path, const DataOptions& options) const {
  return Dataset(
      std::make_shared<Table>(read_table(InputFile::open(path), options, &data_->encoding.schema())));
}

}  // namespace hingefit
