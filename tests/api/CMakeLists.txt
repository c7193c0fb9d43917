hingefit_test(api
  SOURCES checkpoint_test.cpp columns_test.cpp dataset_test.cpp embedding_test.cpp input_encoding_test.cpp
          large_data_test.cpp model_file_test.cpp
          network_test.cpp predict_test.cpp predictor_test.cpp synthetic_test.cpp upsets_test.cpp
  USES hingefit fixtures nlohmann_json::nlohmann_json hingefit_data hingefit_train)
