find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS
  src/arrow.cpp src/columns.cpp src/model.cpp src/module.cpp src/network.cpp src/options.cpp src/training.cpp)
target_link_libraries(_core PRIVATE hingefit hingefit_warnings)
target_compile_definitions(_core PRIVATE HINGEFIT_VERSION="${PROJECT_VERSION}")

# A wheel has no links, so the library has one name. NVIDIA's wheels lie beside this one.
set_property(TARGET hingefit PROPERTY VERSION)
set_property(TARGET hingefit PROPERTY SOVERSION)
set_target_properties(hingefit PROPERTIES
  INSTALL_RPATH "$ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib;$ORIGIN/../nvidia/cublas/lib;$ORIGIN/../nvidia/nccl/lib")
set_target_properties(_core hingefit_cli PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(hingefit_cli PROPERTIES OUTPUT_NAME hingefit-cli)
install(TARGETS _core hingefit hingefit_cli LIBRARY DESTINATION hingefit RUNTIME DESTINATION hingefit)
