#include "core/model.hpp"

namespace hingefit {
namespace {

std::vector<ColumnInfo> describe(const std::vector<ColumnEncoding>& columns, ColumnRole role) {
  std::vector<ColumnInfo> result;
  result.reserve(columns.size());
  for (const ColumnEncoding& column : columns) {
    result.push_back({.name = column.name, .kind = column.kind, .role = role, .labels = column.labels});
  }
  return result;
}

}  // namespace

Task Model::task() const { return data_->encoding.task(); }
std::vector<ColumnInfo> Model::inputs() const {
  return describe(data_->encoding.schema().inputs, ColumnRole::input);
}
std::vector<ColumnInfo> Model::targets() const {
  return describe(data_->encoding.schema().targets, ColumnRole::target);
}
const std::vector<std::string>& Model::labels() const { return data_->encoding.schema().targets[0].labels; }
const std::vector<int>& Model::widths() const { return data_->architecture.widths; }
Activation Model::activation() const { return data_->architecture.activation; }
int Model::members() const { return data_->members(); }

}  // namespace hingefit
