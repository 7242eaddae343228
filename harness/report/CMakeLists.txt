find_file(HETBENCH_CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js DOC "Chart.js 3, as one script")
if(HETBENCH_CHART_JS)
  set(chart ${HETBENCH_CHART_JS})
else()
  message(WARNING "Chart.js was not found, so hetbench will have no report: install libjs-chart.js")
endif()

set(sources ${PROJECT_SOURCE_DIR}/dashboards/report)
set(styles page.css parts.css print.css)
set(scripts dom.js format.js palette.js axes.js tables.js tips.js charts.js saving.js view.js setups.js filters.js
            cards.js check.js answer.js figures.js benchmarks.js tails.js deadlines.js links.js cores.js trends.js
            verdicts.js context.js main.js)
list(TRANSFORM styles PREPEND ${sources}/)
list(TRANSFORM scripts PREPEND ${sources}/)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
add_custom_command(OUTPUT ${embedded} DEPENDS embed.cmake ${sources}/page.html ${styles} ${scripts} ${chart} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} -DPAGE=${sources}/page.html "-DSTYLE_FILES=${styles}"
                           "-DSCRIPT_FILES=${scripts}" -DCHART_FILE=${chart} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

add_library(hetbench_page_template OBJECT ${embedded})
target_sources(hetbench_report PRIVATE $<TARGET_OBJECTS:hetbench_page_template>)
