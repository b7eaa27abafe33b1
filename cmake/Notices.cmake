# The licences of the libraries that are compiled into Braze, as the system states them.

# install_notices(DESTINATION [package...]) adds those of further packages, which are bundled.
function(install_notices destination)
  foreach(package llvm-22-dev libcli11-dev libfmt-dev libprotozero-dev libstb-dev libxxhash-dev
      nlohmann-json3-dev ${ARGN})
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${destination} RENAME ${package} OPTIONAL)
  endforeach()
endfunction()
