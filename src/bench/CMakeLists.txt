hingefit_layer(bench SOURCES benchmark.cpp calibration_fit.cpp tune.cpp USES hingefit_train hingefit_verify)
