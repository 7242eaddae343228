# Joins PAGE, STYLE_FILES, SCRIPT_FILES and CHART_FILE into one string, in the C++ source OUTPUT.
cmake_minimum_required(VERSION 3.25)

function(join_files variable)
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(APPEND ${variable} "${text}")
  endforeach()
  return(PROPAGATE ${variable})
endfunction()

if(CHART_FILE)
  join_files(STYLES ${STYLE_FILES})
  join_files(SCRIPTS ${SCRIPT_FILES})
  join_files(CHART_JS ${CHART_FILE})
  file(READ ${PAGE} page)
  string(CONFIGURE "${page}" page @ONLY)
endif()
file(WRITE ${OUTPUT} "#include <string_view>
namespace hetbench::report {
using namespace std::string_view_literals;
extern const std::string_view page_template = R\"embedded(${page})embedded\"sv;
}
")
