cmake_minimum_required(VERSION 3.22)
project(Fixed LANGUAGES C)

find_package(Ferrule 0.1 REQUIRED)

ferrule_add_plugin(fixed fixed.c)
target_link_libraries(fixed PRIVATE m)

enable_testing()
ferrule_add_lit_tests(check DIRECTORY test PLUGINS fixed)
