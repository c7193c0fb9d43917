hingefit_layer(export SOURCES c_header.cpp onnx.cpp USES hingefit_core)
target_include_directories(hingefit_export SYSTEM PRIVATE ${protozero_INCLUDE_DIR})
# It has no loop that matters, and much to inline.
target_compile_options(hingefit_export PRIVATE -O0)
