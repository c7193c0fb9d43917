#include "data/data_file.hpp"
#include "model/model.hpp"
#include "model/model_file.hpp"

namespace hingefit {

Model Model::load(const std::filesystem::path& path) {
  return make_model(read_model(*InputFile::open(path)));
}

void Model::save(const std::filesystem::path& path) const {
  OutputFile output(path);
  write_model(*data_, output);
  output.commit();
}

Dataset Model::read(const std::filesystem::path& path, const DataOptions& options) const {
  return Dataset(
      std::make_shared<Table>(read_table(InputFile::open(path), options, &data_->encoding.schema())));
}

}  // namespace hingefit
