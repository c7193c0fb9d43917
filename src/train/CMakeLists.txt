hingefit_layer(train
  SOURCES checkpoint.cpp fit.cpp initialization.cpp recipe.cpp train.cpp training_rows.cpp
  USES hingefit_engine hingefit_io)
