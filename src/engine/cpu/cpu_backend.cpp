#include "engine/backend.hpp"

const hingefit::Backend& hingefit::cpu_backend() { return reference_backend(); }
