# The timed loops are in suites/. Here, -Og takes under half the time of -O2 to compile, and a report of all the
# reference runs takes 0.20 s in place of 0.16 s. The exceptions run between the messages of a continuous run.
add_compile_options($<$<CONFIG:Release>:-Og>)
set_source_files_properties(os/counters.cpp worker/kernel_log.cpp worker/monitor.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# Clang takes libstdc++ 12's own stable_sort for a use of something deprecated.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# hetbench_add_layer(FOLDER SOURCES file... USES folder... PUBLIC target... PRIVATE target...): the library
# hetbench_FOLDER. Its include path holds only a link to its own folder, and those of the layers that it uses, which
# must have been added before it. So a file that includes a layer above its own does not compile.
function(hetbench_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PUBLIC;PRIVATE")
  list(TRANSFORM arg_USES PREPEND hetbench_)
  foreach(lower IN LISTS arg_USES)
    if(NOT TARGET ${lower})
      message(FATAL_ERROR "harness/${folder} may use only the layers before it, and not ${lower}")
    endif()
  endforeach()
  set(view ${CMAKE_CURRENT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  list(TRANSFORM arg_SOURCES PREPEND ${folder}/)
  add_library(hetbench_${folder} STATIC ${arg_SOURCES})
  target_include_directories(hetbench_${folder} PUBLIC ${view})
  target_link_libraries(hetbench_${folder} PUBLIC ${arg_USES} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

set(json nlohmann_json::nlohmann_json)

# The layers, from the bottom up.
hetbench_add_layer(base SOURCES values.cpp PUBLIC fmt::fmt Threads::Threads)
hetbench_add_layer(stats SOURCES between_runs.cpp estimate.cpp history.cpp matching.cpp sequential.cpp
                   PRIVATE Boost::headers)
# On Arm, GCC notes at length that Boost's pairs were passed otherwise before GCC 10.
target_compile_options(hetbench_stats PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
hetbench_add_layer(os USES base PUBLIC hetbench_posix
                   SOURCES counters.cpp error_log.cpp hangup.cpp interrupts.cpp process.cpp quota.cpp scheduling.cpp)
hetbench_add_layer(worker USES os PRIVATE Boost::headers ${json} SOURCES
  kernel_log.cpp monitor.cpp mpi_job.cpp peers.cpp protocol.cpp real_time.cpp relay.cpp reporter.cpp serve.cpp
  supervisor.cpp)
set_source_files_properties(worker/protocol.cpp PROPERTIES COMPILE_OPTIONS -DHETBENCH_RELEASE="${hetcomm_abi}")
hetbench_add_layer(machine USES os PUBLIC hetbench_contenders PRIVATE PkgConfig::hwloc
                   SOURCES arm_cores.cpp machine.cpp pair_sample.cpp processors.cpp real_time.cpp topology.cpp tuning.cpp)
hetbench_add_layer(results USES base stats PUBLIC hetbench_contenders PRIVATE Boost::headers ${json} SOURCES
  advice.cpp
  archive.cpp
  cpu_map.cpp
  deadlines.cpp
  destination.cpp
  figures.cpp
  file.cpp
  format.cpp
  hardware.cpp
  headline.cpp
  json.cpp
  json_input.cpp
  junit.cpp
  named_case.cpp
  ranking.cpp
  read.cpp
  spikes.cpp
  table.cpp
  timestamp.cpp)
hetbench_add_layer(rounds USES os results PRIVATE benchmark::benchmark SOURCES pace.cpp scheduler.cpp)
hetbench_add_layer(control USES rounds worker SOURCES
  black_hole.cpp
  cpu_sweep.cpp
  deadline_options.cpp
  load.cpp
  rehearsal.cpp
  run.cpp
  slices.cpp
  tally.cpp
  team.cpp
  team_cases.cpp
  timeline.cpp
  user_workers.cpp)
hetbench_add_layer(hosts USES control SOURCES addresses.cpp batches.cpp cluster.cpp launcher.cpp names.cpp outliers.cpp
                                              schedule.cpp summary.cpp survey.cpp together.cpp)
hetbench_add_layer(profile USES control machine PRIVATE Boost::headers tomlplusplus::tomlplusplus
                   SOURCES draft.cpp entry.cpp presence.cpp profile.cpp shipped.cpp)
hetbench_add_layer(validate USES hosts SOURCES across.cpp report.cpp runner.cpp selection.cpp tiers.cpp)
hetbench_add_layer(import USES results PRIVATE ${json} SOURCES
  cyclictest.cpp gbench.cpp gbench_json.cpp imb.cpp import.cpp importer.cpp invocation.cpp iperf3.cpp log.cpp osu.cpp
  perftest.cpp pooling.cpp sockperf.cpp table.cpp ucx_perftest.cpp)
hetbench_add_layer(programs USES import rounds SOURCES
  batch.cpp code_pages.cpp command_pair.cpp discovery.cpp gbench_pair.cpp gbench_program.cpp launch.cpp lockstep.cpp
  program_case.cpp)
hetbench_add_layer(compare USES results SOURCES compare.cpp)
hetbench_add_layer(export USES os results PRIVATE ${json}
                   SOURCES csv.cpp gbench.cpp links.cpp publisher.cpp setups.cpp)
hetbench_add_layer(gate USES profile PRIVATE Boost::headers SOURCES
  acceptance.cpp
  budgets.cpp
  criteria.cpp
  earlier_runs.cpp
  figure_history.cpp
  history.cpp
  lateness.cpp
  live.cpp
  render.cpp
  stored.cpp
  stored_case.cpp)
hetbench_add_layer(report USES export gate PRIVATE ${json} SOURCES findings.cpp page.cpp series.cpp)

# The programs, and what only they need.
add_subdirectory(commands)
add_subdirectory(export)
add_subdirectory(profile)
add_subdirectory(report)
add_subdirectory(worker)
if(HETCOMM_TESTS)
  add_subdirectory(tests)
endif()
