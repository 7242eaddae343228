add_library(hetbench_archive STATIC archive.cpp links.cpp setups.cpp)
target_link_libraries(hetbench_archive PUBLIC hetbench_controller PRIVATE Threads::Threads)

target_sources(hetbench PRIVATE commands.cpp csv.cpp gbench.cpp publisher.cpp)
target_link_libraries(hetbench PRIVATE hetbench_archive nlohmann_json::nlohmann_json)

find_package(prometheus-cpp CONFIG QUIET)
find_package(CURL QUIET)
if(NOT TARGET prometheus-cpp::push OR NOT TARGET prometheus-cpp::pull OR NOT CURL_FOUND)
  message(WARNING "Prometheus-cpp was not found, so hetbench will have no metrics: install prometheus-cpp-dev")
  return()
endif()
add_executable(hetbench-metrics exposition.cpp main.cpp push.cpp readings.cpp serve.cpp)
target_link_libraries(hetbench-metrics PRIVATE hetbench_archive prometheus-cpp::push prometheus-cpp::pull CURL::libcurl
                                               Boost::headers)
add_dependencies(hetbench hetbench-metrics)
hetbench_install_program(hetbench-metrics)

hetbench_add_script_test(export export_test.py PARTS Formats Faults UNSANITIZED Prometheus)
