# The libraries that hingefit links. A static package installs this file, since its users link them too.
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)

# Debian's packages of these have no CMake files.
foreach(header libexif/exif-data.h turbojpeg.h utf8proc.h xxhash.h)
  string(REGEX REPLACE "^(lib)?([a-z0-9]+).*" "\\2" name ${header})
  if(TARGET hingefit::${name})
    continue()
  endif()
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(hingefit::${name} UNKNOWN IMPORTED)
  set_target_properties(hingefit::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endforeach()
