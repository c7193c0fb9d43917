hingefit_layer(api
  SOURCES evaluate.cpp intervals.cpp jacobian.cpp model_files.cpp predict.cpp predictor.cpp synthetic.cpp
  USES hingefit_io hingefit_engine)
