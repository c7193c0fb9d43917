# math/ is headers only. cuda/ is compiled with the engines that launch it.
hingefit_layer(cpu_kernels SOURCES cpu/encoder_kernels.cpp cpu/kernels.cpp cpu/precise_kernels.cpp USES hwy::hwy)

# The kernels need vectors of a size known at compile time, and each further target would only add build time.
# The bit after HWY_NEON is HWY_NEON_WITHOUT_AES, a name that Highway 1.0.3 lacks.
set(wanted_targets "HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|2*HWY_NEON|HWY_EMU128|HWY_SCALAR")
target_compile_definitions(hingefit_cpu_kernels PRIVATE "HWY_DISABLED_TARGETS=(~(${wanted_targets}))")
# The formulas are always inlined, so the calling convention for vectors that -Wpsabi warns of is never used.
target_compile_options(hingefit_cpu_kernels PRIVATE -O3 -Wno-psabi)
