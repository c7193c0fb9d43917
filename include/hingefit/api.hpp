#pragma once

/// Marks what the shared library exports.
#define HINGEFIT_API __attribute__((visibility("default")))
