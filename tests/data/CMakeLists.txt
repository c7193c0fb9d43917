hingefit_test(data
  SOURCES column_statistics_test.cpp columns_test.cpp containers_test.cpp layout_test.cpp meanings_test.cpp npy_test.cpp
          output_test.cpp rows_test.cpp
  USES hingefit_data)
