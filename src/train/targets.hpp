#pragma once

// What the targets' values say about the job.

#include "data/encoded_rows.hpp"
#include "hingefit/train.hpp"

namespace hingefit {

/// As choose_task(), where each of the `ranks` reads its part of the rows.
TaskChoice choose_task(const Table& table, const TrainOptions& options, Communicator* ranks);

/// Throws InputError if a target repeats a code for "missing", such as -999, far from its real values.
void refuse_missing_codes(const Schema& schema, const Table& table, const EncodedRows& rows);

}  // namespace hingefit
