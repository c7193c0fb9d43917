#include "train/column_encodings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "hingefit/errors.hpp"
#include "nn/encoder.hpp"
#include "nn/encoding_settings.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

// As indices into the schema's inputs.
std::vector<int> columns_of(const EncodedColumns& wanted, const Schema& schema, const Table& table) {
  const InputEncoding& given = wanted.encoding;
  const std::string option = fmt::format("--encoding {}", name_of(given.kind));
  if (!given.low.empty() || !given.high.empty() || !given.knots.empty() || given.labels != 0)
    throw OptionError(option + " takes its box, knots and labels from the data");
  const bool takes_labels = given.kind == EncodingKind::embedding;
  const auto suits = [&](const ColumnEncoding& column) {
    return takes_labels ? column.labels.size() > 1 : column.kind != ColumnKind::category && column.range;
  };
  std::vector<int> columns = given.inputs;
  for (const int position : select_columns(table, wanted.columns, "--encoding")) {
    const auto found = std::ranges::find(schema.inputs, position, &ColumnEncoding::position);
    if (found == schema.inputs.end())
      throw OptionError(
          fmt::format("{} names {}, which is no input", option, quote(table.columns[position].name)));
    columns.push_back(static_cast<int>(found - schema.inputs.begin()));
  }
  const char* suitable = takes_labels ? "categories" : "numbers that vary";
  for (const int column : columns) {
    if (column < 0 || column >= std::ssize(schema.inputs))
      throw OptionError(
          fmt::format("{} names input {}, and there are {}", option, column, schema.inputs.size()));
    if (!suits(schema.inputs[column]))
      throw OptionError(
          fmt::format("{} is for {}, unlike {}", option, suitable, quote(schema.inputs[column].name)));
  }
  for (int i = 0, count = columns.empty() ? static_cast<int>(schema.inputs.size()) : 0; i < count; ++i) {
    if (suits(schema.inputs[i])) columns.push_back(i);
  }
  if (columns.empty() && given.kind != EncodingKind::none)
    throw OptionError(fmt::format("{} is for {}, and no input is", option, suitable));
  return columns;
}

// Its finest cells are as far apart as the rows, or the pixels.
void size_grid(InputEncoding& grid, const std::vector<int>& columns, const Schema& schema,
               std::int64_t rows) {
  const auto apart =
      static_cast<int>(std::min(std::pow(rows, 1 / static_cast<double>(columns.size())), 16'384.0));
  for (std::size_t i = 0, count = grid.finest.empty() ? columns.size() : 0; i < count; ++i) {
    const int position = schema.inputs[columns[i]].position;
    const bool is_of_pixels = schema.image && position < 2;
    grid.finest.push_back(is_of_pixels ? (position == 0 ? schema.image->width : schema.image->height) - 1
                                       : std::max(apart, 4));
  }
  if (grid.coarsest == 0) grid.coarsest = schema.image ? 16 : 4;
  const int octaves = std::bit_width<unsigned>(std::max(std::ranges::max(grid.finest) / grid.coarsest, 1));
  if (grid.levels == 0) grid.levels = std::min(2 * octaves, 16);
  if (grid.table_bits == 0)
    grid.table_bits = std::clamp<int>(std::bit_width<std::uint64_t>(rows) - 4, 10, 22);
}

void add_for_numbers(InputEncoding encoding, const std::vector<int>& columns, const Encoding& features,
                     const std::function<const FeatureMaker&()>& maker, std::int64_t rows,
                     std::vector<InputEncoding>& encodings) {
  const Schema& schema = features.schema();
  encoding.inputs.clear();
  for (const int i : columns) {
    const ColumnEncoding& column = schema.inputs[i];
    encoding.inputs.push_back(features.slots(i).value);
    if (encoding.kind == EncodingKind::none) continue;
    if (encoding.kind == EncodingKind::piecewise_linear) {
      const std::vector<float> knots = maker().knots(i, column, encoding.levels);
      // A single ramp would only repeat the value.
      if (knots.size() > 2)
        encodings.push_back({.kind = encoding.kind,
                             .inputs = {encoding.inputs.back()},
                             .features = encoding.features,
                             .knots = {knots.begin(), knots.end()}});
      continue;
    }
    const ValueRange box =
        encoding.kind == EncodingKind::spherical_harmonics ? ValueRange{-1, 1} : column.range.value();
    if (box.distance_to(column.range->low) + box.distance_to(column.range->high) > 0.01)
      throw OptionError(fmt::format(
          "--encoding spherical-harmonics is for a unit vector, and {} leaves -1 to 1", quote(column.name)));
    encoding.low.push_back(column.encode_value(box.low));
    encoding.high.push_back(column.encode_value(box.high));
  }
  if (encoding.kind == EncodingKind::hash_grid) size_grid(encoding, columns, schema, rows);
  if (encoding.kind != EncodingKind::piecewise_linear) encodings.push_back(encoding);
}

}  // namespace

EncodedInputs fit_encodings(Encoding encoding, std::span<const EncodedColumns> wanted, const Table& table,
                            const std::function<const FeatureMaker&()>& features) {
  std::vector<InputEncoding> embeddings(encoding.schema().inputs.size(), {.kind = EncodingKind::embedding});
  for (const EncodedColumns& each : wanted) {
    if (each.encoding.kind != EncodingKind::embedding) continue;
    Schema schema = encoding.schema();
    for (const int column : columns_of(each, schema, table)) {
      schema.inputs[column].is_embedded = true;
      embeddings[column] = each.encoding;
    }
    encoding = Encoding(std::move(schema), encoding.data_digest());
  }
  EncodedInputs fitted{.encoding = std::move(encoding)};
  const Schema& schema = fitted.encoding.schema();
  for (const EncodedColumns& each : wanted) {
    if (each.encoding.kind == EncodingKind::embedding) continue;
    if (each.encoding.kind == EncodingKind::piecewise_linear)
      completed(each.encoding, static_cast<int>(schema.inputs.size()));
    if (const std::vector<int> columns = columns_of(each, schema, table); !columns.empty())
      add_for_numbers(each.encoding, columns, fitted.encoding, features, table.rows, fitted.encodings);
  }
  for (int i = 0; i < std::ssize(schema.inputs); ++i) {
    if (!schema.inputs[i].is_embedded) continue;
    embeddings[i].inputs = {fitted.encoding.slots(i).extras};
    embeddings[i].labels = static_cast<int>(schema.inputs[i].labels.size());
    fitted.encodings.push_back(embeddings[i]);
  }
  fitted.encodings = Encoder(fitted.encoding.features(), fitted.encodings).encodings();
  return fitted;
}

}  // namespace hingefit
