#include "model/export/c_encoder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "model/export/c_text.hpp"

namespace hingefit::c_text {
namespace {

constexpr std::string_view shared = R"(typedef struct {
  int inputs, input[4];
  float low[4], gain[4];
  int features, levels;
  unsigned long entries;
  int hashed, smooth;
  float cells[4];
  unsigned long stride[4];
} @_part;

@_FUNCTION float @_place(const @_part* part, const float* in, int axis) {
  return (in[part->input[axis]] - part->low[axis]) * part->gain[axis];
}

@_FUNCTION float @_radians(float turns) { return (turns - floorf(turns)) * 6.2831853f; }

)";

// These follow kernels/math/encodings. Each is the body of a function of (part, p, c, in, out), where p is
// the part's parameters and c its constants.
std::string_view body_of(EncodingKind kind) {
  switch (kind) {
    case EncodingKind::none: return "  out[0] = in[part->input[0]];\n";
    case EncodingKind::frequency:
      return R"(  float turns = 0.5f * @_place(part, in, 0);
  for (int i = 0; i < part->levels; ++i, turns *= 2) {
    out[2 * i] = sinf(@_radians(turns));
    out[2 * i + 1] = cosf(@_radians(turns));
  }
)";
    case EncodingKind::hash_grid:
      return R"(  float rise[4];
  unsigned long cell[4];
  for (int d = 0; d < part->inputs; ++d) {
    const float place = fminf(fmaxf(@_place(part, in, d), 0.0f), 1.0f) * part->cells[d];
    const float whole = fminf(floorf(place), part->cells[d] - 1);
    const float t = place - whole;
    cell[d] = (unsigned long)whole;
    rise[d] = part->smooth ? t * t * (3 - 2 * t) : t;
  }
  for (int k = 0; k < part->features; ++k) out[k] = 0;
  for (int corner = 0; corner < 1 << part->inputs; ++corner) {
    unsigned long entry = 0;
    float weight = 1;
    for (int d = 0; d < part->inputs; ++d) {
      const unsigned long term = (cell[d] + (unsigned long)(corner >> d & 1)) * part->stride[d];
      entry = part->hashed ? (entry ^ term) & (part->entries - 1) : entry + term;
      weight *= corner >> d & 1 ? rise[d] : 1 - rise[d];
    }
    for (int k = 0; k < part->features; ++k) out[k] += weight * p[(ptrdiff_t)entry * part->features + k];
  }
)";
    case EncodingKind::spherical_harmonics:
      return R"(  const float x = 2 * @_place(part, in, 0) - 1, y = 2 * @_place(part, in, 1) - 1;
  const float z = 2 * @_place(part, in, 2) - 1;
  float re = 1, im = 0;
  for (int m = 0; m < part->levels; ++m) {
    float factor = *c++, before = 0;
    for (int l = m; l < part->levels; ++l, c += 2) {
      const float following = c[0] * z * factor - c[1] * before;
      out[l * (l + 1) - m] = factor * im;
      out[l * (l + 1) + m] = factor * re;
      before = factor;
      factor = following;
    }
    const float turned = re * x - im * y;
    im = re * y + im * x;
    re = turned;
  }
)";
    case EncodingKind::piecewise_linear:
      return R"(  const float x = in[part->input[0]];
  for (int k = 0; k < part->features; ++k) out[k] = k == 0 ? *p++ * x : 0;
  for (int i = 0; i < part->levels; ++i, c += 2) {
    const float ramp = fminf(fmaxf((x - c[0]) * c[1], 0.0f), 1.0f) - 0.5f;
    for (int k = 1; k < part->features; ++k) out[k] += *p++ * ramp;
  }
)";
    case EncodingKind::periodic:
      return R"(  for (int k = 0; k < part->features; ++k) out[k] = k == 0 ? *p++ * in[part->input[0]] : 0;
  for (int i = 0; i < part->levels; ++i) {
    const float wave = sinf(@_radians(@_place(part, in, 0) * p[0] + p[1]));
    p += 2;
    for (int k = 1; k < part->features; ++k) out[k] += *p++ * wave;
  }
)";
    case EncodingKind::embedding:
      return R"(  const float label = in[part->input[0]];
  const int known = label >= 0 && label < (float)part->entries && label == floorf(label);
  for (int k = 0; k < part->features; ++k) out[k] = known ? p[(ptrdiff_t)label * part->features + k] : 0;
)";
  }
  return {};
}

std::string name_for(EncodingKind kind) {
  std::string name = fmt::format("@_{}_features", name_of(kind));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string describe(const EncoderPart& part) {
  const auto floats = [](const float (&values)[math::max_part_inputs]) {
    return fmt::format("{{{}, {}, {}, {}}}", literal(values[0]), literal(values[1]), literal(values[2]),
                       literal(values[3]));
  };
  return fmt::format("      {{{}, {{{}}}, {}, {}, {}, {}, {}u, {:d}, {:d}, {}, {{{}u}}}},\n", part.inputs,
                     fmt::join(part.input, ", "), floats(part.low), floats(part.gain), part.features,
                     part.levels, part.entries, part.is_hashed, part.is_smooth, floats(part.cells),
                     fmt::join(part.stride, "u, "));
}

}  // namespace

std::string encoder_functions(const Encoder& encoder) {
  std::string functions(shared);
  std::string parts;
  std::string calls;
  std::set<EncodingKind> defined;
  for (int index = 0; const EncoderPart& part : encoder.parts()) {
    if (defined.insert(part.kind).second) {
      functions += fmt::format(
          "@_FUNCTION void {}(const @_part* part, const float* p, const float* c, const float* in, float* "
          "out) {{\n"
          "  (void)p;\n  (void)c;\n{}}}\n\n",
          name_for(part.kind), body_of(part.kind));
    }
    parts += describe(part);
    calls += fmt::format("  {}(parts + {}, parameters + {}, constants + {}, in, out + {});\n",
                         name_for(part.kind), index++, part.offset, part.first_constant, part.first_feature);
  }
  std::vector<float> constants = encoder.constants();
  constants.push_back(0);  // C has no empty arrays.
  return fmt::format(
      "{}@_FUNCTION void @_embed(const float* parameters, const float* in, float* out) {{\n"
      "  static const @_part parts[] = {{\n{}  }};\n{}{}}}\n\n",
      functions, parts, table("const float", "constants", constants), calls);
}

}  // namespace hingefit::c_text
