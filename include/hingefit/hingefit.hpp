#pragma once

// IWYU pragma: begin_exports
#include "hingefit/benchmark.hpp"
#include "hingefit/choices.hpp"
#include "hingefit/communicator.hpp"
#include "hingefit/compute.hpp"
#include "hingefit/dataset.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/export.hpp"
#include "hingefit/inspect.hpp"
#include "hingefit/model.hpp"
#include "hingefit/on_device.hpp"
#include "hingefit/output_file.hpp"
#include "hingefit/predictor.hpp"
#include "hingefit/sweep.hpp"
#include "hingefit/synthetic.hpp"
#include "hingefit/text.hpp"
#include "hingefit/train.hpp"
#include "hingefit/train_options.hpp"
#include "hingefit/trainer.hpp"
#include "hingefit/verify.hpp"
// IWYU pragma: end_exports
