#pragma once

// What --json prints.

#include <cstdint>
#include <span>

#include "hingefit/hingefit.hpp"

namespace hingefit::cli {

void print_json(const TrainResult& result, const Dataset& data, const std::optional<SyntheticScore>& score);
void print_json(const SweepResult& result);
void print_json(const Model& model);
void print_json(const Metrics& metrics);
void print_json(std::span<const Check> checks);
void print_json(const BenchmarkResult& result, const BenchmarkOptions& options);
void print_json(std::span<const BenchmarkCase> cases, std::span<const BenchmarkResult> results);
void print_rows_json(std::int64_t rows);

}  // namespace hingefit::cli
