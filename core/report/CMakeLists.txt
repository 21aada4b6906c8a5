ckernel_module(report
  SOURCES chart.cpp folding.cpp graph_table.cpp measurements.cpp memory_map.cpp profile_charts.cpp report.cpp
  PUBLIC ckernel_runtime)
