hingefit_layer(bench SOURCES benchmark.cpp USES hingefit_train hingefit_verify)
